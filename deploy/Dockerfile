# From the root of a checkout: docker build -f deploy/Dockerfile -t sluice .
FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY apps apps
COPY libs libs
COPY scripts/plain-exports.mjs scripts/
RUN npx tsc -p tsconfig.build.json && node scripts/plain-exports.mjs \
  && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
COPY --from=build /src/node_modules /opt/sluice/node_modules
COPY --from=build /src/dist /opt/sluice/dist
COPY package.json /opt/sluice/package.json
COPY status-page /opt/sluice/status-page
COPY mappings /opt/sluice/mappings
RUN chmod +x /opt/sluice/dist/apps/*/src/main.js \
  && ln -s /opt/sluice/dist/apps/cli/src/main.js /usr/local/bin/sluice \
  && ln -s /opt/sluice/dist/apps/worker/src/main.js /usr/local/bin/sluice-worker \
  && install -d -o node -g node /var/lib/sluice

# The user `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
# Mount the folder that holds .env here.
WORKDIR /etc/sluice
# No VOLUME: Kubernetes would make it a writable folder that ends with the pod, dead letters and all.
ENV HTTP_HOST=0.0.0.0 HTTP_PORT=9464 DEAD_LETTER_DIR=/var/lib/sluice/dead-letters
EXPOSE 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.HTTP_PORT}/healthz`).then((r) => process.exit(r.ok ? 0 : 1))"]
# With no volume, the folder would end with the container. It is then made read-only, so that a bad
# message stays in Pub/Sub and is not acked.
ENTRYPOINT ["sh", "-c", "[ \"$(findmnt -no TARGET -T /var/lib/sluice)\" != / ] || chmod a-w /var/lib/sluice 2>/dev/null; exec \"$@\"", "sh"]
CMD ["sluice-worker"]
