# shellcheck shell=sh disable=SC2154
# A part of the runner: checks out the launch's commit. It needs code.sh.

# A git command that needs the network. It is repeated, unless the server has said no.
sweep_git() {
  for sweep_wait in 0 1 3 9; do
    sleep $sweep_wait
    LC_ALL=C GIT_TERMINAL_PROMPT=0 git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=120 "$@" 2>"$sweep_work/git" && return
    cat "$sweep_work/git"
    ! grep -qE 'Authentication failed|could not read Username|Permission denied|error: 40[13]|not found|not our ref|not allow|not support' "$sweep_work/git" || break
  done
  return 1
}

# URL COMMIT, then git's options. Not every server gives one commit by itself; all give their branches and tags.
sweep_checkout() {
  sweep_url=$1 sweep_commit=$2 sweep_format=
  shift 2
  command -v git >/dev/null || sweep_give_up no-git "the image has no git"
  sweep_start_empty
  [ ${#sweep_commit} = 40 ] || sweep_format=--object-format=sha256
  git -c init.defaultBranch=main init -q $sweep_format
  git config remote.origin.url "$sweep_url"
  sweep_git "$@" fetch -q --depth 1 origin "$sweep_commit" ||
    sweep_git "$@" fetch -q --tags origin '+refs/heads/*:refs/remotes/origin/*' ||
    sweep_give_up no-checkout "cannot fetch from $sweep_url"
  git cat-file -e "$sweep_commit" || sweep_give_up no-commit "$sweep_url has no commit $sweep_commit"
  sweep_git "$@" checkout -q --detach "$sweep_commit" || sweep_give_up no-checkout "cannot check out $sweep_commit"
  [ ! -e .gitmodules ] || sweep_git "$@" submodule -q update --init --recursive --force ||
    sweep_give_up no-checkout "cannot fetch the submodules of $sweep_commit"
}
