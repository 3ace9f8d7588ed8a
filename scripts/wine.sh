#!/usr/bin/env bash
# Runs the tests with a Windows Python under Wine. Needs Debian's wine and wine64, micromamba, 2 GB,
# and a Windows build of Python 3.15 on conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
root="$PWD/.venv/wine"
export WINEPREFIX="$root/prefix" WINEDEBUG=-all

if [ ! -e "$root/ready" ]; then
    micromamba create --yes --quiet --platform win-64 --prefix "$root/python" --channel conda-forge python=3.15
    wanted=$(.venv/bin/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"])')
    # shellcheck disable=SC2086
    .venv/bin/python -m pip install --quiet --platform win_amd64 --python-version 3.15 --only-binary=:all: \
        --target "$root/site" $wanted babel colorama hypothesis icepool openpyxl playwright pyte pytest
    wineboot --init
    winecfg -v win10
    # These lead to the machine's real ports.
    rm -f "$WINEPREFIX"/dosdevices/{com,lpt}*
    # Wine 8 aborts in both of these.
    mv "$root/python/DLLs/_wmi.pyd" "$root/python/DLLs/_wmi.pyd.off"
    printf 'import _winapi\ndel _winapi.CopyFile2\n' > "$root/site/sitecustomize.py"
    touch "$root/ready"
fi

export PYTHONPATH="Z:$PWD;Z:$root/site" WINEPATH="Z:$root/python;Z:$root/python/Library/bin" PYTHONDONTWRITEBYTECODE=1
# Wine 8 cannot load the reader of workbooks, and shows nothing unless the output is a pipe.
wine "$root/python/python.exe" -m pytest -p no:cacheprovider --ignore tests/importers/test_rosters.py -k "not test_xlsx_date_cell_is_rejected" "$@" \
    < /dev/null 2>&1 | cat
