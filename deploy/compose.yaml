name: sluice

services:
  sluice:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # This must be longer than SHUTDOWN_TIMEOUT_SECONDS.
    stop_grace_period: 35s
    init: true
    # The worker serves usage and the meters' pages here only if .env sets HTTP_TOKEN.
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      # The whole folder is mounted, so that SIGHUP sees a .env that an editor has replaced.
      - type: bind
        source: ${SLUICE_SETTINGS_DIR:-/etc/sluice}
        target: /etc/sluice
        read_only: true
      - state:/var/lib/sluice
    # Raise the memory limit and the heap size together.
    environment:
      NODE_OPTIONS: --max-old-space-size=512
    mem_limit: 768m
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    logging:
      driver: local

volumes:
  state:
