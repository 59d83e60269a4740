# bash completion for executorctl. `executorctl --complete` knows the candidates.

_executorctl() {
    # bash breaks words at = and :, so join what was typed as one. starts[i] is where words[i] begins.
    local words=() starts=() rest=${COMP_LINE:0:COMP_POINT} i piece
    for ((i = 0; i <= COMP_CWORD; i++)); do
        piece=${COMP_WORDS[i]}
        if [[ $i -eq 0 || $rest == [[:space:]]* ]]; then
            words+=("")
            starts+=("$i")
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        ((i < COMP_CWORD)) || piece=$rest
        words[-1]+=$piece
        rest=${rest#"$piece"}
    done

    local lines line
    mapfile -t lines < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=()
    case ${lines[0]-} in
    :files)
        compopt -o default
        ;;
    :command*)
        i=${starts[${lines[0]#* }]}
        if declare -F _command_offset >/dev/null; then
            _command_offset "$i"
        elif ((i == COMP_CWORD)) && [[ $2 != */* ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$2")
        else
            compopt -o default
        fi
        ;;
    *)
        # Only $2, the end of the word, is replaced.
        for line in "${lines[@]}"; do
            line=${line%%$'\t'*}
            COMPREPLY+=("${line:${#words[-1]}-${#2}}")
        done
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
        ;;
    esac
}

complete -F _executorctl executorctl
