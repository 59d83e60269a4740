executorctl(1)

# NAME

executorctl - run commands in executord's pools, and manage the pools

# SYNOPSIS

*executorctl* [_OPTIONS_] [_VERB_] [_ARGUMENTS_...]

# DESCRIPTION

*executord*(8) hosts _executors_: named pools that queue _tasks_ and run a limited
number of them at a time. A task is a command, or a request to a warm worker. The
executor *default* always exists, and runs as many tasks as there are CPUs. The
service starts when it is first needed.

An unfinished task is *waiting* (for a delay or another task), *queued* or
*running*. It ends in exactly one of the states *succeeded*, *failed*, *timed-out*,
*cancelled*, *discarded* (by the rejection policy) and *lost* (it may have started,
and its result is unknown).

A _SPAN_ is a duration such as *500ms*, *90s* or *'1h 30min'*. A number without a
unit is seconds.

# EXAMPLES

Share one GPU among several shells:

```
executorctl create gpu CorePoolSize=1
executorctl run -e gpu python3 train.py
```

Compress files four at a time. After Ctrl-C or a failure, finish the rest:

```
find . -name '*.log' -print0 | executorctl map -0 -j 4 --label gz gzip
executorctl map --resume gz
```

Run one command after another has succeeded, and wait for the result:

```
build=$(executorctl submit make)
check=$(executorctl submit --after $build make check)
executorctl wait $check || executorctl logs $build $check
```

Keep a cron job from overlapping with its previous run:

```
executorctl run --unique backup restic backup /srv
```

# OPTIONS

These options go before or after the verb. *executorctl* refuses any option that
would have no effect, and two different values for a single-valued option.

*-e*, *--executor* _NAME_
	The executor to use. Without this option, tasks go to *default*.

*--json*
	Print JSON. Its members have the names of the bus properties. A value that
	is not UTF-8 is an array of bytes, and a limit of infinity is null.

*--user*
	Use your own service. This is the default.

*--system*
	Use the system service.

*-H*, *--host* [_USER_@]_HOST_
	Use the system service of _HOST_, through ssh. ssh cannot pass descriptors,
	so *run* and output of more than 4 KiB are not available.

*--no-ask-password*
	Fail if polkit would ask for a password.

*--bus*
	Connect through the bus instead of the direct socket.

*--address* _ADDRESS_
	Connect to this D-Bus address.

*-h*, *--help*
	List the verbs. After a verb, describe that verb, with examples.

*--version*
	Show the version.

# RUNNING COMMANDS

*submit* [_OPTIONS_] [--] _COMMAND_...
	Queue the command and print the task's id. The task is then on disk, and
	outlives your shell and the daemon. If the executor is full and its policy is
	*caller-runs*, *executorctl* runs the command itself, without an id or the
	*EXECUTOR\_* variables.

	Standard input is stored only with *--input -*. Without that option, the
	command's input is empty if yours is a terminal or empty, and otherwise a read
	returns an error. If the input was redirected specifically for this command,
	as in *sort a | executorctl submit uniq*, a read also fails the task.

	A stored task has none of your descriptors. *submit* and *map* therefore refuse
	an argument such as _/dev/fd/63_, which the shell substitutes for *<(*...*)*.

*run* [_OPTIONS_] [--] _COMMAND_...
	Wait for a free slot, and run the command in the foreground. It uses your
	standard streams and all other inherited descriptors, and receives your
	signals. *run* exits with its status.

	At most 200 descriptors are passed besides the standard streams, or 13 through
	a bus. The command has no controlling terminal, so it cannot open _/dev/tty_.
	With *--retries*, each attempt gets the whole input. If that is not possible,
	*run* says why and makes no further attempt.

*map* [_OPTIONS_] [--] _COMMAND_... [*:::* _ITEM_... | *::::* _FILE_...]...
	Run the command once for each item of the input. See *MAP*.

*attach* [_OPTIONS_] _LABEL_
	Print the output of a batch from its start, as *map* does, and show its progress
	until it ends. It accepts *-k*, *--tag* and *--line-buffer*. Ctrl-C, another signal
	or a closed output only ends *attach*; the batch continues.

	The exit status is that of the batch's first failure. Without a failure it is 125
	if the input was abandoned, or if output was omitted or deleted.

*call* [_OPTIONS_] [_TEXT_]
	Send _TEXT_, or else standard input, to a warm worker and print the reply. The
	request is not stored. The exit status is 1 if the worker failed. *call*
	accepts the task options *--priority*, *--block* and *--timeout*. The default
	timeout is the executor's *TaskTimeout*, or else 20 seconds.

	*--lines*
		Send each input line as a request, in parallel, and print the replies
		in input order. The input is read as described under *Input format*. A
		blank line is not sent. A blank line and a failed request each print an
		empty line, so output line N belongs to input line N.

## What a command inherits

A command gets your working directory, environment, umask, resource limits, nice
value, CPU affinity, scheduling policy, I/O priority and OOM score. With *--host*
it gets none of them. The executor's *Environment* overrides yours, and *--env*
overrides both. The service sets *EXECUTOR_NAME*, *EXECUTOR_TASK_ID* and
*EXECUTOR_SLOT*, which counts from 1.

A command is refused if it would run in other namespaces than yours, or without one
of your groups.

Its arguments are passed unchanged. No shell parses them unless you give *--shell*.
The options of *executorctl* end at the command's name, which must not be a number.

## When a task ends

A task ends when every process of its session has exited, so a background job or a
*tee* can finish. *status* names the processes that the task is waiting for, and
*run* does so after a second. Processes that left the session are terminated when
the task ends, and both verbs report their number.

## Tasks that submit tasks

A task occupies its slot while it waits, so a task that calls *run* or *wait* should
use another executor. A *map* inside a task of *default* creates a temporary copy of
*default*, which is removed like the executor of *map -j*. Nested maps do the same,
to any depth.

## Task options

*-l*, *--label* _TEXT_
	A name by which you can select the task later.

*-p*, *--priority* _N_
	Higher priorities run first, and within a priority older tasks run first. The
	default is 0.

*-t*, *--timeout* _SPAN_
	End each attempt after this time. It replaces the executor's *TaskTimeout*.
	0 means no timeout.

*--delay* _SPAN_
	Wait this long before queueing the task.

*--after* _ID_,...
	Queue the task when these tasks, or their retries, have succeeded. If one of
	them does not succeed, cancel the task.

*--after-any* _ID_,...
	Queue the task when these tasks, or their retries, have ended in any state.

*--after-failure* _ID_,...
	Queue the task when these tasks, or their retries, have all ended without
	success. If one of them succeeds, cancel the task.

*--after-label* _TEXT_
	Queue the task when the input of this batch is complete and all of it has
	succeeded. If the batch ends otherwise, cancel the task. The label must
	exist, and differ from *--label*. With several *--after* options, every
	condition must hold.

*--hold*
	Do not start the task until *release*.

*--retries* _N_
	Make up to _N_ more attempts after *failed*, *timed-out* or *lost*. The delay
	between attempts starts at 1 second and doubles, up to 5 minutes.

*--shell*[=_PATH_]
	Join the arguments with spaces, and run the result in a shell. The shell is
	_PATH_ if given, *$SHELL* if that is bash, and otherwise _/bin/sh_. Exported
	bash functions are available. With *--host*, or if the file *$SHELL* does not
	exist, bash is looked up in the task's *PATH*.

*--env* _NAME_=_VALUE_
	Set a variable. This option can be repeated. It cannot be used with *--host*.

*--exit-type* session|main
	With *main*, the task ends when the command exits, and its other processes
	are terminated. It replaces the executor's *ExitType*.

*--no-context-check*
	Submit even if the command will not have your namespaces, root directory or
	groups, or if the daemon is more restricted than you are.

*--block* _SPAN_
	Under the *block* policy, wait at most this long for queue capacity. By default
	there is no limit.

Only *submit* and *run* accept the next four options.

*--unique* _KEY_
	If this executor has an unfinished task with the same key, print a message and
	exit with 75 instead of submitting.

*--input* _FILE_
	Store _FILE_ as the task's standard input. *-* means the standard input of
	*executorctl*. For *submit* without a command, it is the request for a warm
	worker. At most 16 MiB.

*--input-text* _TEXT_
	Like *--input*, but store _TEXT_.

*--separate-stderr*
	Store standard error separately from standard output. *run* always keeps the
	streams separate, so there this option affects only a later *retry*.

# MAP

Each input line is an _item_ of up to 1 MiB. The service stores the items as a
_batch_, and runs a task for each. The batch is named by its label, which is generated
unless you give *--label*. When a task
ends, *map* prints all of its standard output and then all of its standard error,
so the outputs of different tasks are never interleaved. On a terminal, a status
line shows the progress, the rate and the remaining time.

*OutputLimit* applies only with *--detach*, or on the system service. If output was
omitted, *map* reports how much and exits with 125.

*-k*, *--keep-order*
	Print the outputs in input order.

*-j*, *--jobs* _N_
	Run _N_ items at a time, in a temporary executor that *set* can resize. It is
	removed when every item has succeeded or been cleaned.

	0 runs all items at once, up to 10000. *50%* is that share of the CPUs that
	*executorctl* may use, rounded up, and *+2* or *-1* is added to their number. The
	result is at least 1. With *--host*, _N_ must be a plain number.

*--tag*
	Start each output line with the item and a tab. The fields and the items of one
	command are joined by spaces.

*--line-buffer*, *--lb*
	Print each line as soon as it is complete. Lines of different tasks alternate, but
	never mix. With *-k*, that applies to the first unfinished task, and the others
	wait. With *--retries*, the lines of failed attempts may be printed too. It cannot
	be combined with *--json* or *--host*.

*--halt*
	When an item ends without success, start no more items and cancel the running
	ones.

*--dry-run*
	Print the commands, quoted for bash, without running them.

*--detach*
	Store the items, print the label and exit. Use *attach*, *results* or
	*wait --label* to get the results.

*--resume* _LABEL_
	Retry every unsuccessful item and task with this label, and wait for the
	unfinished ones. With a _COMMAND_, also read the input, and add the items that the
	label's latest run of that command lacks. If the command uses {#}, the input must
	start as it did in that run. Input in another order takes 16 bytes of memory for
	each stored item.

	Task options and *--halt* apply to every task that has not started. A running
	task keeps its options, and every stored task keeps its shell.

With *--json*, each task is printed as one line with the members *Output* and
*ErrorOutput*. A stream of more than 256 MiB is null, and the exit status is 125.
Use *logs* to read it.

## Sources

Without a source, the items are the lines of standard input.

*:::* _ITEM_...
	Each argument is an item.

*::::* _FILE_...
	Each file is a source, with an item on each line. *-* is standard input.

*:::+* _ITEM_..., *::::+* _FILE_...
	Link the source to the one before it, so that their items are paired. The pairs
	end with the shorter source, and *map* prints a note if the other has more.

Several sources give every combination, the last varying fastest. The first source,
and those linked to it, may be endless. Each of the others is read before the first
command starts, and may take up to 256 MiB of memory. If one of several sources is
empty, that is an error.

*-a*, *--arg-file* _FILE_
	As *::::* _FILE_, before the other sources. It can be repeated.

*--link*
	Pair all sources, and repeat the shorter ones up to the length of the longest.

*-0*, *--null*
	Items end with NUL, as in the output of *find -print0*.

*-d*, *--delimiter* _CHAR_
	Items end with this byte, which may be an escape such as \\t or \\x1e.

*-r*, *--no-run-if-empty*
	Skip empty items after *:::* and with *-0* or *-d*. Blank lines are always skipped.

## Columns

*-C*, *--colsep* _REGEX_
	Split each item into columns at this extended regular expression, in which
	\\t, \\s, \\d and \\w are as in Perl. White space around a column is removed.

*--csv*
	Read CSV in UTF-8, or in UTF-16 with a byte order mark. The separator is that of
	*--colsep* or of a first line _sep=;_, or else the comma, semicolon or tab in
	the first row; if that row has several of them, *--colsep* is required. Quoted
	fields may contain separators and newlines. Spaces around an unquoted field are
	removed, and rows without content are skipped.

*--header*
	The first row of each source names its columns, which are separated by tabs
	unless *--colsep* or *--csv* is given. Empty columns after the last name are
	dropped. Every later row is an item, also one with units or totals. A *:* after
	the option is ignored.

With *--csv*, *--header*, *-n*, *-N* or several sources, every row must have as many
columns as the first. Otherwise it needs only those that the command uses. Reading
stops at an invalid row, with an error that names its file and line. The items before
it still run.

## Several items for each command

*-n*, *--max-args* _N_
	Give _N_ items to each command, and the rest to the last. {1}, {2} and so on
	count through them. With 0, the command runs once for each item, without it.

*-N*, *--replace-args* _N_
	As *-n*, but an argument such as _x{}y_ is repeated for each item.

*-X*, *--fill*
	As *-N*, with as many items as is fastest. {1} and {_NAME_} are repeated for each
	item.

In a line for the shell, a placeholder with several values becomes "$@". The line can
have only one such placeholder, though more than once, and not after a function,
*shift* or *set --*. With *-N* and *-X* it must be a whole word.

## Placeholders

*map* replaces these placeholders in the command. If there is none, it appends the
item as the last argument, so *map sh -c* runs each line as a command.

[[ *Placeholder*
:< *Value*
:[ *For a/b.tar.gz*
|  {}
:  the item
:  a/b.tar.gz
|  {.}
:  without its extension
:  a/b.tar
|  {/}
:  without its directory
:  b.tar.gz
|  {/.}
:  without either
:  b.tar
|  {//}
:  its directory
:  a
|  {#}
:  the command's number, from 1
:  1
|  {%}
:  its slot, from 1
:  1

With several sources or columns, {} gives all their values as separate arguments.
{1} is the first, {-1} the last, and {_NAME_} the column of that name, in any letter
case. Each takes the modifiers, as in {2/.}. A number above the count of values is
not a placeholder. With one value, {1} is the item, except where it may be a
repetition count.

*-I*, *--placeholder* _TEXT_
	_TEXT_ stands for the item, and {} is literal.

*-q*, *--quote*
	Take no argument for shell syntax.

If the first argument is a line for the shell, such as _'sort {} | uniq'_, *--shell*
is implied. Otherwise the arguments reach the command unchanged, and *map* refuses a
shell operator such as *|* after a placeholder. It also refuses, before it runs
anything, a name or number that is no column, and GNU parallel's other replacement
strings: {= =} and those of *--plus*.

Other braces are literal text: ${1}, a{3}, {a,b}, HEAD@{1}, repetition counts and
blocks in the arguments of grep, sed, awk, perl and jq, and the {} of *find -exec*
... *{} +*. To make a placeholder literal, put a backslash after its opening brace:
{\\#} gives {#}. In *find -exec* ... *;* write {\\} for find's file name and {1} for
the item.

With *--shell*, the values are passed in the shell variables *\_1*, *\_2* and so on.
The shell therefore never parses an item as code, whether or not the placeholder is
quoted, unless the command line itself passes it to *eval*, *ssh* or another shell.
In an arithmetic expression the value must be an integer. If the command line
contains arithmetic, an item such as _a[$(b)]_ is refused, because bash would
execute it. To use a value in a here-document, first assign the placeholder to a
variable. The shell must have the syntax of sh, as bash, dash, ksh and zsh do.

## Input format

A line ends with LF, CRLF or CR. Blank lines, byte order marks and a final Ctrl-Z
are dropped. UTF-16 with a byte order mark is converted to UTF-8. All other bytes
are kept, including spaces and quotes around an item. *map* prints a note for the
first line that is quoted or ends in white space.

Reading stops with an error at the following, though *--csv* accepts quotes and _sep=_:

- UTF-16 without a byte order mark
- two files that were concatenated in the middle of a line
- a line in double quotes, as spreadsheets write, in input that has CR or a byte
  order mark
- a first line _sep=,_
- an item that makes an argument longer than the kernel accepts, usually 128 KiB

With *-0* or *-d*, nothing is changed or dropped. An empty item is refused if its
placeholder is part of a path, as in _dir/{}_.

## Full executors

If the queue is bounded, the items wait for capacity under every rejection policy. If
none gets any for as long as *--block* allows, *map* cancels the items that have no
task, waits for the others, and exits with 75. If another submitter's task displaces
an item, *map* queues the item again. After *--detach* neither applies: the items wait
without a limit, and a displaced one stays discarded until it is retried.

## Stopping and resuming

After Ctrl-C, SIGTERM, SIGHUP, a failure under *--halt*, or the closing of its
output, *map* cancels the unfinished items, waits for their tasks to end, and prints
the command that resumes the run. A second signal skips the wait. After SIGKILL the
stored items continue, and *attach* prints their output.

Ctrl-Z stops the running tasks with SIGSTOP, and holds the others. They continue with
*fg* or *bg*, when *map* is killed, or when the service restarts. Other tasks of the
executor still start, but a stopped task keeps its slot, and its timeout still runs.

*map* stores its input as fast as it arrives and the service accepts it. When a signal
or *--halt* stops it, it stores the rest of an input file as cancelled items. It
cannot do that for a pipe or terminal that has not reached end of file. It then
reports how many items it stored, and *--resume* exits with 125 until you give it
the command and the input again. The same applies after invalid input: the items
before it run, and *--resume* continues with the corrected input.

The batch keeps each item and its outcome, whatever the history limits delete. So
*--resume* never repeats a successful item, and needs no input to retry a failed one.

# TASKS

These verbs select tasks by id, by *-e*, and by the next two options. A task must
match all that you give. Separate ids with spaces or commas.

*-l*, *--label* _TEXT_
	Select the tasks with this label, in all executors unless *-e* is given.

*--state* _STATE_,...
	Select the tasks in these states.

If *clean* or the history limits have deleted tasks that would match, *logs*,
*retry*, *wait --state* and *tasks --label* report how many. With *--label*, *logs*
then exits with 125, and so does *retry* for a task from *submit*.

The items of a large batch get their tasks shortly before they run, and count as
queued until then. *wait*, *cancel* and *retry* with *--label* include them, and
*tasks* and *logs* report how many there are. *results* lists every item.

*tasks* [_OPTIONS_] [_ID_...]
	List the 30 newest tasks and all running tasks. It lists all matching tasks
	with *--json*, and with *--label* or *--state* if the output is a pipe.

	*-n*, *--limit* _N_
		List the newest _N_ tasks.

	*-a*, *--all*
		List all matching tasks.

*wait* [_OPTIONS_] [_ID_...]
	Wait until the tasks have ended. The default selection is *-e default*.

	With an _ID_, the exit status is that of the task itself. If the task has a
	retry, *wait* names it.

	With only *--label* or *-e*, wait until no matching task is unfinished. The
	exit status covers all of them, however old. For a retried task, the result of
	its retry counts. An item of *map* keeps its status when its task is deleted.
	Any other deleted task that had not succeeded gives status 125.

	With *--label*, also wait until *map* has read all of its input. The exit status
	is not 0 if *map* exited before that, or if the label does not exist.

	*-t*, *--timeout* _SPAN_
		Exit with 124 after this time. The tasks continue.

*logs* [_OPTIONS_] [_ID_...]
	Print the output of one task unchanged, or of several tasks with a heading for
	each. If the output exceeded *OutputLimit*, print the part that was kept,
	report how much was omitted, and exit with 125. The output of *run* is not
	stored. With *--label*, the exit status is also 125 if an item has no task yet.

	*-f*, *--follow*
		Keep printing until the task ends or the pipe is closed. The task need
		not have started. With *--label* and no *--state*, continue until the
		batch has ended.

	*-n*, *--lines* _N_
		Start at the last _N_ lines of each task's output, and of its standard
		error if that is stored separately. Earlier output is not read. What a
		task writes in its first 50 ms can be stored that much later, and
		*--follow* then prints all of it as new output.

*cancel* [_OPTIONS_] [_ID_...]
	Cancel the tasks, in any state. The process tree of a running command gets
	SIGTERM, and SIGKILL after *KillGrace*.

*kill* [-_SIGNAL_] [_OPTIONS_] [_ID_...]
	Send a signal to the process groups of running tasks.

	*-s*, *--signal* _SIGNAL_
		A signal name or number. The default is TERM. Forms such as *-9* and
		*-HUP* are accepted directly after the verb.

*retry* [_OPTIONS_] [_ID_...]
	Submit unsuccessful tasks again, without their *--delay*, and print the new
	ids. The exit status is 0 only if every selected task was retried.

	A retry keeps its *--after*, and waits for the retries of those dependencies.
	It is refused if a dependency has failed and has no retry. Each task can be
	retried once. Its retry then takes over its role in a label, in an executor
	and in *--after*.

	With *--label*, items are also retried if they never had a task, or it has been
	deleted. In that case, or for more than 10,000 items, the service makes the
	tasks later, so *retry* reports the number of items instead of their ids.

*promote* [_OPTIONS_] [_ID_...]
	Move tasks to the front of the queue.

	*-p*, *--priority* _N_
		Set their priority to _N_ instead.

*hold* [_OPTIONS_] [_ID_...]
	Keep tasks from starting until *release*. A task that has started is an error
	if it is given by id, and is skipped otherwise. With *--label*, the items of
	the batch that have no task yet are held too. For *hold* and *release*, a label
	that names no batch is an error.

*release* [_OPTIONS_] [_ID_...]
	Let held tasks start. They keep their priority, age, delay and dependencies.

*edit* _ID_ [_OPTIONS_] [-- _COMMAND_...]
	Change a task that has not started. *-p*, *--priority*, *-t*, *--timeout*,
	*--retries*, *--exit-type* and _COMMAND_, with or without *--shell*, replace
	its values. *--env* adds to its environment.

	With only an id, open the command in *$VISUAL*, *$EDITOR* or *vi*, and hold
	the task until the editor exits. Quote the arguments as in a shell. No shell
	runs them, so an unquoted operator, variable or wildcard is an error. After
	an error, or if the editor fails, the task is as it was before, and the
	message names the file that has your text. To keep the old command from
	starting in that case, *hold* the task first.

	*--directory* _PATH_
		The new working directory.

*clean* [_OPTIONS_] [_ID_...]
	Delete finished tasks and their output. The default selection is
	*-e default*. Tasks that a running *map*, *wait --label* or *logs* needs are
	kept. Without ids or *--state*, it also resets the count of deleted tasks of
	the label or executor. With only *--label*, it deletes a finished batch with the
	outcomes of its items.

# SETTINGS

*executord*(8) lists the keys. If _NAME_ is omitted, it is the executor of *-e*, or
else *default*. A relative *WorkingDirectory* is relative to your working directory.
Within one command, repeated values of *Environment*, *AllowUsers* and *AllowGroups*
accumulate.

*create* _NAME_ [_KEY_=_VALUE_...]
	Create an executor. A name has up to 64 letters, digits, dashes, dots and
	underscores, and starts with a letter or digit.

*set* [_NAME_] _KEY_=_VALUE_...
	Change settings while the executor runs. Either all of them are applied or
	none. They are stored, and override the executor's file until *revert*.

*show* [_OPTIONS_] [_NAME_]
	Print the counters and settings as _KEY_=_VALUE_.

	*-p*, *--property* _KEY_,...
		Print only these keys.

	*--value*
		Print only the values.

*revert* [_NAME_]
	Delete the run-time settings, so that the file and the defaults apply.

*remove* _NAME_
	Delete an executor and its history. It must have no unfinished task and no
	configuration file.

*reload*
	Read the configuration files again, and name each of their settings that a
	run-time setting overrides. Running tasks are not affected. A file with an
	error keeps its last valid settings.

## What create and set record

A worker or launcher should find the same programs as your shell, including those of
a virtualenv or conda environment. *create* and *set* therefore record the following,
except with *--host*. *show* displays it.

- With *WorkerCommand*: your *PATH*, *PYTHONPATH*, *PYTHONHOME*, *LD_LIBRARY_PATH*,
  *VIRTUAL_ENV* and *CONDA_PREFIX*. They are added to *Environment*, and
  *EXECUTORCTL_RECORDED* lists their names. A variable that you set explicitly takes
  precedence. They stay until you set *WorkerCommand* again or clear *Environment*.
- Your working directory, if *WorkerCommand* names a file or module in it and the
  executor has no *WorkingDirectory*.
- With *Launcher*: the full path of its program, and of the interpreter in a
  *#!/usr/bin/env* line, unless they are system programs.

# RUN STATES

*pause* [_NAME_]
	Stop starting tasks. Running tasks continue.

*resume* [_NAME_]
	Start tasks again.

*shutdown* [_OPTIONS_] [_NAME_]
	Refuse new tasks, and let the accepted ones run. The executor stays shut down
	until *start*, even across restarts. While a task is held, this fails unless
	*--now* is given.

	*--now*
		Cancel the accepted tasks instead of running them.

	*--wait*
		Wait until the last task has ended.

*start* [_NAME_]
	Make an executor that was shut down accept tasks again.

*prestart* [_NAME_]
	Start the core workers without waiting for tasks. If a worker cannot start,
	fail and print its output.

*renew* [_NAME_]
	Replace the workers one at a time, without failing a request. If a new worker
	cannot start, fail, print its output, and keep the old workers.

# OVERVIEW

*status* [_OPTIONS_] [_NAME_ | _ID_]
	Describe the service, an executor or a task. For an executor this includes the
	origin of each setting, and for a task the reason why it is not running yet.
	This is the default verb.

	*-l*, *--label* _LABEL_
		Describe this batch: its command, counts, rate and time left, whether
		its input is complete, and the commands that show its logs and resume
		it. Unsuccessful items are grouped by cause, with a count and the first
		three items of each. At most 100,000 items of each state are examined.

*list*
	List the executors.

*batches* [_OPTIONS_]
	List the batches, oldest first, with their progress, counts, rate and time
	left. With *-e*, list those that use this executor. A batch is the items and
	tasks of one label. Each counts once, with the result of its latest retry.

	A *+* after the total means that the input is incomplete. With nothing left to
	run, such a batch is *reading* while its client is connected, and *incomplete*
	after that. *FAILED* includes timed-out, discarded and lost items. The rate is
	the recent one, or the mean for a finished batch. A narrow terminal gets fewer
	columns.

	*--unfinished*
		Omit the batches that have ended.

*results* *--label* _LABEL_ [_OPTIONS_]
	Print a row for each item of the batch, in input order: its fields, and the
	outcome of its latest task. An item keeps its row when the history deletes the
	task. Tasks from *submit* come first, with their command as the field
	*Command*. If one of those has been deleted, the exit status is 125.

	A field has its name from *map --header*, or else *Field1*, *Field2* and so
	on. If that name is in use, the field's number is appended: a second column
	called *State* becomes *State_2*. A label that was used with different columns
	gets all of them.

	In CSV and JSON, the outcome is *Id*, *State*, *Code*, *Cause*,
	*StartTimeUSec*, *FinishTimeUSec*, *RunTimeUSec*, *CPUUsageUSec* and
	*MemoryPeak*, in microseconds and bytes. A value that the item does not have is
	empty or null. Items that shared a command, with *-n* or *-X*, share its values.

	*-l*, *--label* _LABEL_
		The batch.

	*--state* _STATE_,...
		Print only the items in these states.

	*--csv*
		Print RFC 4180 CSV. Text that starts with =, +, -, @, a tab or CR, also
		after spaces, newlines or apostrophes, gets a leading apostrophe, so that
		a spreadsheet does not evaluate it. A negative number does not. On a
		terminal, control characters and invalid UTF-8 are escaped.

*top* [_OPTIONS_] [_NAME_]
	Display the executors, the unfinished batches with their progress bars, and the
	running tasks until you press *q*. Each graph
	shows the length of one queue, with a column for each sample, scaled to its
	own maximum. With *--json*, or if the output is a pipe, it prints once.

	*-i*, *--interval* _SPAN_
		The time between samples. The default is 1 second. It is refused when
		*top* prints once.

	*--once*
		Print the current state and exit.

*metrics* [_NAME_]
	Print the metrics of one executor, or of all, in Prometheus's text format.
	Each name starts with *executord\_*, and each metric has the label *executor*.
	Counters start from zero when the daemon starts.

[< *Metric*
:[ *Type*
|  workers, workers_active, workers_largest
:  gauge
|  workers_core, workers_maximum, queue_capacity
:  gauge
|  tasks_queued, tasks_waiting
:  gauge
|  paused, accepting
:  gauge, 0 or 1
|  attempts_total, tasks_rejected_total
:  counter
|  tasks_finished_total, by the label state
:  counter
|  queue_wait_seconds, run_time_seconds
:  histogram

# STARTING THE DAEMON

If no bus can start the service, as in a container, *executorctl* starts the daemon
itself. To stop that daemon, send SIGTERM to the process that *status* names.

From its first caller, such a daemon takes only *EXECUTORD_LOG_LEVEL* and the
variables that locate its directories and its bus. It also inherits restrictions
that no process can remove: a lowered hard limit, a raised nice value and
no_new_privs. A less restricted *executorctl* restarts the daemon to remove them, and
running tasks continue. If the daemon and the caller each have a restriction that
the other lacks, the submission is refused.

# EXIT STATUS

*run*, *wait* and *map* exit with 0 only if every task succeeded. Otherwise they
exit with the status of the first task that did not.

[[ 75
:< rejected, busy, skipped or discarded: try again later
|  124
:  timed out
|  125
:  cancelled or lost, or any failure of *executorctl* itself
|  126
:  the command could not be executed
|  127
:  the command was not found
|  128+N
:  ended by signal N

# ENVIRONMENT

*EXECUTORD_ADDRESS*
	The default for *--address*. The value *bus* means *--bus*.

*EXECUTORCTL_RECONNECT_TIMEOUT*
	*run*, *map*, *wait* and *logs -f* reconnect when the daemon restarts. They
	exit with 125 if it is not back within this time. The default is 20 seconds.

*SHELL*
	See *--shell*.

*NO_COLOR*
	If it is set and not empty, print no colours.

*COLUMNS*
	The width of tables on a terminal.

# FILES

_$XDG_STATE_HOME/executord/maps/_, _$XDG_STATE_HOME/executord/incomplete/_
	The journals and marker files of maps that version 0.2 ran. *map --resume* with the
	command and the input moves a label's results into its batch, and deletes its
	files. They stay while they record a task whose result is unknown.

# SEE ALSO

*executord*(8), *executord-python*(1), *busctl*(1), *xargs*(1)
