@echo off
rem Installs Hairpin where needed, and runs it. Arguments go to `hairpin`.
setlocal

set HAIRPIN_PYTHON=
for %%P in ("py -3.12" "py -3.11" "py -3.13" "py -3.14" "python") do call :find %%P
if not defined HAIRPIN_PYTHON (
    echo hairpin: this needs an x64 Python 3.11 to 3.14, on Arm too; install 3.12 from python.org 1>&2
    exit /b 1
)
%HAIRPIN_PYTHON% "%~dp0cli\bootstrap.py" --run %*
exit /b %errorlevel%

:find
if defined HAIRPIN_PYTHON exit /b 0
%~1 "%~dp0cli\bootstrap.py" --is-suitable >nul 2>nul
if not "%errorlevel%"=="0" exit /b 1
set "HAIRPIN_PYTHON=%~1"
exit /b 0
