#!/usr/bin/env bash
set -euo pipefail
umask 022

usage() {
  cat <<'TEXT'
Usage: install.sh [--profile production|development] [--root DIR] PACKAGE.tgz

Installs a package made by `npm pack` as a systemd service, or upgrades to it.
It is safe to run again. To go back, run it with the earlier package.

  --profile NAME  The settings that a new /etc/sluice/.env starts from
                  (default: production). An existing file is kept.
  --root DIR      Put the files under DIR, and only print the commands that
                  would change users, owners and services.

Example: sudo deploy/install.sh --profile development sluice-0.2.0.tgz
TEXT
}

fail() {
  echo "install.sh: $1" >&2
  exit "${2:-1}"
}

# Runs a command that changes the machine itself.
on_host() {
  if [[ -n $root ]]; then echo "Not run under --root: $*"; else "$@"; fi
}

read_arguments() {
  profile=production root='' package=''
  while (($# > 0)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --profile | --root)
        [[ -n ${2:-} ]] || fail "$1 needs a value; see --help" 2
        if [[ $1 == --root ]]; then root=$(realpath -m -- "$2"); else profile=$2; fi
        shift
        ;;
      -*) fail "there is no option $1; see --help" 2 ;;
      *)
        [[ -z $package ]] || fail "give one package, not both $package and $1" 2
        package=$1
        ;;
    esac
    shift
  done
  [[ $profile == production || $profile == development ]] ||
    fail "--profile must be production or development, not $profile" 2
  [[ -n $package ]] || fail 'name the package that "npm pack" made; see --help' 2
  [[ -f $package ]] || fail "there is no file $package; make it with \"npm pack\"" 2
  tar -tzf - package/deploy/sluice.service <"$package" >/dev/null 2>&1 ||
    fail "$package is not a Sluice package; make one with \"npm pack\"" 2
}

check_machine() {
  if [[ -z $root ]]; then
    ((EUID == 0)) || fail 'run it with sudo, or try it with --root DIR'
    [[ -d /run/systemd/system ]] || fail 'this machine does not run systemd'
    # The service gets this PATH, so a Node in someone's home folder will not do.
    export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  fi
  if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    fail "install Node.js 20.19 or later, with npm, in one of $PATH"
  fi
  printf '%s\n' v20.19 "$(node --version)" | sort --version-sort --check=quiet ||
    fail "Node.js is $(node --version); install 20.19 or later"
}

# A release is named for its package's bytes, and gets that name only once it is whole and runs.
unpack_release() {
  release=releases/$(sha256sum <"$package" | cut -c1-12)
  [[ ! -d $home/$release ]] || return 0
  local staging=$home/staging
  rm -rf "$staging"
  mkdir -p "$staging"
  cp -- "$package" "$staging/sluice.tgz"
  # Left to choose, npm takes NestJS 12, parts of which ask for Node.js 22. On Node.js 22 it
  # also takes version 6 of Google's client, while the lockfile has the version that is tested most.
  cat >"$staging/package.json" <<'JSON'
{
  "private": true,
  "overrides": {
    "@google-cloud/pubsub": "5",
    "@nestjs/common": "11",
    "@nestjs/core": "11",
    "@nestjs/platform-express": "11"
  }
}
JSON
  if ! (cd "$staging" &&
    npm install --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error ./sluice.tgz &&
    node_modules/.bin/sluice --help >/dev/null); then
    rm -rf "$staging"
    fail "$package could not be installed; the service is as it was"
  fi
  mv -T "$staging" "$home/$release"
}

create_user_and_settings() {
  if [[ -n $root ]] || ! id sluice >/dev/null 2>&1; then
    on_host useradd --system --user-group --home-dir /var/lib/sluice --no-create-home \
      --shell /usr/sbin/nologin sluice
  fi
  local state=$root/var/lib/sluice
  install -d -m 750 "$settings" "$state"
  # The service could leave a link in this folder, so root must not change what a link leads to.
  mkdir -p "$state/dead-letters"
  if [[ ! -e $settings/.env ]]; then
    install -m 640 "$home/$release/node_modules/sluice/deploy/$profile.env" "$settings/.env"
  fi
  # The default DEAD_LETTER_DIR is in the working directory, which the service cannot write to.
  [[ -e $settings/dead-letters ]] || ln -sfnr "$state/dead-letters" "$settings/dead-letters"
  on_host chown root:sluice "$settings" "$settings/.env"
  on_host chown --no-dereference sluice:sluice "$state" "$state/dead-letters"
}

switch_release() {
  install -D -m 644 "$home/$release/node_modules/sluice/deploy/sluice.service" \
    "$root/etc/systemd/system/sluice.service"
  mkdir -p "$root/usr/local/bin"
  ln -sfn "$home/current/node_modules/.bin/sluice" "$root/usr/local/bin/sluice"
  local old
  old=$(readlink "$home/current" || true)
  [[ $old != "$release" ]] || return 0
  # This is noted on disk, so that the next run restarts the service if this one is cut short.
  touch "$home/restart-due"
  [[ -z $old ]] || ln -sfn "$old" "$home/previous"
  ln -sfn "$release" "$home/next"
  mv -T "$home/next" "$home/current"
}

restart_if_due() {
  on_host systemctl daemon-reload
  if [[ ! -e $home/restart-due ]]; then
    echo 'This package is installed already.'
  elif [[ -L $home/previous ]]; then
    on_host systemctl try-restart sluice
    echo 'Upgraded. A worker that was running has been restarted: see "systemctl status sluice".'
  else
    echo "Installed. Fill in $settings/.env, and then:"
    echo "  sudo -u sluice sh -c 'cd /etc/sluice && sluice setup --topic TOPIC && sluice check'"
    echo '  sudo systemctl enable --now sluice'
  fi
  rm -f "$home/restart-due"
}

remove_old_releases() {
  local folder
  for folder in "$home"/releases/*; do
    [[ $folder -ef $home/current || $folder -ef $home/previous ]] || rm -rf "$folder"
  done
}

read_arguments "$@"
check_machine
home=$root/opt/sluice settings=$root/etc/sluice
mkdir -p "$home/releases"
exec 9>"$home/lock"
flock --nonblock 9 || fail 'another install is running; wait for it to end'
unpack_release
create_user_and_settings
switch_release
restart_if_due
remove_old_releases
