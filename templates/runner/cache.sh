# shellcheck shell=sh disable=SC2154
# A part of the runner: gets the snapshot from a bazel-remote cache. It needs code.sh.

# URL FILE. Each of these prints the HTTP status, and fails if the reply was cut short.
sweep_get_curl() { curl -gsSL --connect-timeout 10 -y 60 -Y 1 -o "$2" -w '%{http_code}' "$1"; }

# Only GNU's has a version, and is given a time limit: Debian's busybox crashes on one.
sweep_get_wget() {
  set -- -O "$2" "$1"
  ! wget --version >/dev/null 2>&1 || set -- -t 1 -T 30 "$@"
  wget -qS "$@" 2>"$sweep_work/wget" && echo 200 && return
  sed '/^ /d' "$sweep_work/wget" >&2
  sed -n 's,^ *HTTP/[0-9.]* \([0-9]*\).*,\1,p' "$sweep_work/wget" | tail -n 1
  return 1
}

sweep_get_python3() {
  python3 -c 'import shutil, sys, urllib.request as web
sys.excepthook = lambda _, error, __: print(getattr(error, "code", error))
with web.urlopen(sys.argv[1], timeout=30) as reply, open(sys.argv[2], "wb") as file: shutil.copyfileobj(reply, file)
print(reply.status)
sys.exit(bool(reply.length))' "$@"
}

# SHA-256 URL...: replicas share nothing, so each is asked. Only what may pass is waited for.
sweep_fetch() {
  sweep_hash=$1 sweep_blob=$sweep_work/code.tar.gz sweep_fault=no-cache
  shift
  for sweep_get in curl wget python3 ''; do ! command -v "$sweep_get" >/dev/null || break; done
  [ -n "$sweep_get" ] || sweep_give_up no-downloader "the image has no curl, wget or python3"
  for sweep_wait in 0 1 3 9 27; do
    sleep $sweep_wait
    sweep_again=
    for sweep_url; do
      sweep_reply=$("sweep_get_$sweep_get" "$sweep_url/cas/$sweep_hash" "$sweep_blob") || sweep_reply="$sweep_reply, failed"
      case $sweep_reply in
      200)
        if sweep_matches "$sweep_hash" "$sweep_blob"; then
          sweep_unpack "$sweep_hash" "$sweep_blob"
          rm -f "$sweep_blob"
          return
        fi
        sweep_fault=bad-snapshot sweep_reply='other bytes'
        ;;
      404*) [ $sweep_fault = bad-snapshot ] || sweep_fault=no-snapshot ;;
      40[0135]*) ;;
      *) sweep_again=1 ;;
      esac
      echo "$sweep_url, by $sweep_get: ${sweep_reply#, }"
    done
    [ -n "$sweep_again" ] || break
  done
  sweep_give_up $sweep_fault "cannot get the code snapshot $sweep_hash"
}
