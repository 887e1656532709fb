"""This module implements `underway completion`.

Each script hands the command line to `underway __complete`, so no script is ever out of date.
"""

from typing import Literal

from underway.cli.options import DEFAULTS, Options

_SCRIPTS = {
    "bash": r"""_underway() {
  local words each
  read -ra words <<< "${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r each; do
    case $each in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) each=${each%%$'\t'*}; COMPREPLY+=("${each#-*=}") ;;
    esac
  done < <(underway __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _underway underway""",
    "zsh": r"""#compdef underway
_underway() {
  local -a answer found
  answer=("${(@f)$(underway __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ $answer[-1] == :0 ]]; then
    compset -P '-*='
    _files
  else
    found=("${(@)${(@)answer[1,-2]//:/\\:}/$'\t'/:}")
    _describe underway found
  fi
}
if [[ $funcstack[1] == _underway ]]; then _underway "$@"; else compdef _underway underway; fi""",
    "fish": r"""function __underway
    set -l word (commandline -ct)
    set -l answer (underway __complete (commandline -opc)[2..] "$word" 2>/dev/null)
    if test "$answer[-1]" = :0
        __fish_complete_path "$word"
    else
        string match -v ':*' -- $answer
    end
end
complete -c underway -f -a '(__underway)'""",
}


def completion(shell: Literal["bash", "zsh", "fish"], /, *, options: Options = DEFAULTS) -> None:
    """Print the script that completes commands, options, contexts and the names in your cluster.

    `kubectl underway` needs none: kubectl's own completion covers it.

    Example: `underway completion bash > ~/.local/share/bash-completion/completions/underway`
    Example: `underway completion zsh > "${fpath[1]}/_underway"`
    Example: `underway completion fish > ~/.config/fish/completions/underway.fish`

    Args:
        shell: Your shell.
    """
    options.emit({"script": _SCRIPTS[shell]}, _SCRIPTS[shell])
