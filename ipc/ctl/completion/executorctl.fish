# fish completion for executorctl. `executorctl --complete` knows the candidates.

function __executorctl_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l lines (command executorctl --complete $words[2..] "$word" 2>/dev/null)

    switch "$lines[1]"
        case :files
            __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word")
        case ':command *'
            set -l first (math 1 + (string split ' ' $lines[1])[2])
            complete --do-complete (string join ' ' -- (string escape -- $words[$first..]) "$word")
        case '*'
            string join \n -- $lines
    end
end

complete --command executorctl --no-files --arguments '(__executorctl_complete)'
