# Installs what .ci/run needs: system packages with apt, and the rest under .tools.

TOOLS=$PWD/.tools
export PATH=$PATH:$TOOLS/services/bin

install_system_packages() {
  local missing=() package
  for package in chromium espeak-ng firefox-esr fonts-dejavu-core fonts-noto-cjk tesseract-ocr tesseract-ocr-deu; do
    dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  for package in curl git make npm; do
    command -v "$package" >/dev/null || missing+=("$package")
  done
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
  if [ ${#missing[@]} -gt 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
  fi
}

# from_conda FOLDER PACKAGE...
from_conda() {
  [ -d "$TOOLS/$1/bin" ] || micromamba create -y -q -p "$TOOLS/$1" -c conda-forge "${@:2}" >&2
}

# Prints the path of a Python of that minor version: from PATH, else pyenv, else conda-forge.
find_python() {
  local candidate
  for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python; do
    "$candidate" -c 'import ensurepip, sqlite3, ssl, sys; print(sys.executable)' 2>/dev/null && return
  done
  from_conda "python-$1" "python=$1" && echo "$TOOLS/python-$1/bin/python"
}

# The Makefile reads these three.
use_oldest() { export PYTHON=$OLDEST_PYTHON VENV=.tools/venv-oldest WITH='Django==5.2.*'; }
use_newest() { export PYTHON=$NEWEST_PYTHON VENV=.tools/venv-newest WITH='Django==6.*'; }

install_everything() {
  echo "=== install"
  install_system_packages
  OLDEST_PYTHON=$(find_python 3.11)
  NEWEST_PYTHON=$(find_python 3.13)
  (use_newest && make --silent "$VENV/.has-test") &
  local newest=$!
  (use_oldest && make --silent "$VENV/.has-test")
  from_conda services valkey-server seaweedfs geckodriver
  (cd tests/js && npm install --no-package-lock --no-audit --no-fund --loglevel=error)
  wait $newest
  echo "Installed in $SECONDS s."
}
