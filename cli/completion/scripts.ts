/**
 * Each script passes the words up to the cursor to `ionos-machine __complete --`. That prints one candidate a line,
 * with a tab before its description, or the single line `:files`. So a saved script stays right after an upgrade.
 */

const bash = `_ionos_machine() {
  local line words=()
  # COMP_WORDS is split at "=" and ":" and keeps its quotes. xargs reads the line as a shell does, and runs
  # nothing in it. The underscore keeps an empty last word.
  while IFS= read -r line; do words+=("$line"); done < <(
    printf '%s_' "\${COMP_LINE:0:COMP_POINT}" | xargs printf '%s\\n' 2>/dev/null
  )
  COMPREPLY=()
  local last=$((\${#words[@]} - 1))
  [[ $last -ge 1 && \${words[last]} == *_ ]] || return 0
  words[last]=\${words[last]%_}
  while IFS= read -r line; do
    if [[ $line == :files ]]; then
      compopt -o default 2>/dev/null
    else
      COMPREPLY+=("\${line%%$'\\t'*}")
    fi
  done < <("\${words[0]/#\\~/$HOME}" __complete -- "\${words[@]:1}" 2>/dev/null)
  return 0
}
complete -F _ionos_machine ionos-machine`;

const zsh = `#compdef ionos-machine
_ionos-machine() {
  local -a lines
  lines=(\${(f)"$(\${~words[1]} __complete -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)"})
  if [[ $lines[1] == :files ]]; then
    compset -P '--*='
    _files
  else
    lines=("\${(@)lines/$'\\t'/:}")
    _describe ionos-machine lines
  fi
}
# As a file on fpath, this text is itself the body of the function.
if [[ $funcstack[1] == _ionos-machine ]]; then
  _ionos-machine "$@"
else
  compdef _ionos-machine ionos-machine
fi`;

const fish = `function __ionos_machine_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -e words[1]
    set -l lines ($program __complete -- $words "$current" 2>/dev/null)
    if test "$lines[1]" = :files
        __fish_complete_path "$current"
    else
        string join \\n -- $lines
    end
end
complete -c ionos-machine -f -a '(__ionos_machine_complete)'`;

export const scripts: Record<'bash' | 'zsh' | 'fish', string> = { bash, zsh, fish };
