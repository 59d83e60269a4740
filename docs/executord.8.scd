executord(8)

# NAME

executord - host named pools that queue and run tasks

# SYNOPSIS

*executord* [*--user* | *--system*] [*--check-config* | *--guard*]

# DESCRIPTION

*executord* hosts _executors_: named pools that work like Java's ThreadPoolExecutor.
Programs submit commands, and requests for warm workers, with *executorctl*(1) or
through the D-Bus name *org.executord*. A task is on disk before its submitter gets
the reply.

The daemon runs in the foreground. systemd (as _executord.service_), the bus or
*executorctl* starts it when it is needed. A call starts a user's service unless that
is masked, and the system service only if that is enabled. A user's service stops at
logout, unless *loginctl enable-linger* has been run.

# OPTIONS

*--user*
	Serve the current user, on the session bus. This is the default.

*--system*
	Serve all users, on the system bus.

*--check-config*
	Check the configuration files and exit. It prints the file, line and cause of
	each setting that the daemon would refuse or could not apply, and exits with 1
	if there is any. This includes conflicts with run-time settings, unknown users
	and groups, and missing programs and directories. Ignored files, and values that
	a run-time setting overrides, only cause warnings.

*--guard*
	Wait for SIGTERM, then stop the daemon if it is running, and terminate the
	commands that are still running. On SIGUSR2, only exit.
	_executord-guard.service_ uses this option, so that *systemctl stop executord*
	also works while the daemon is down.

*-h*, *--help*
	Show the options.

*--version*
	Show the version.

# SIGNALS

Queued and waiting tasks, settings and run states are kept after every signal.

*SIGTERM*, *SIGINT*
	Terminate the running commands, with SIGTERM and then SIGKILL, and exit. Their
	tasks fail. *systemctl stop* sends SIGTERM.

*SIGUSR2*
	Exit, and leave the commands running. The next daemon adopts them, with their
	output and exit status. *systemctl restart* sends this signal. A crash has the
	same effect.

*SIGHUP*
	Read the configuration files again, and log each value that a run-time setting
	overrides. *executorctl reload* does the same, and also reports the result.

# SETTINGS

Create an executor with *executorctl create*, or with a file _NAME.conf_:

```
[Executor]
CorePoolSize=4
TaskTimeout=30min
```

A time takes a unit, and a limit may be *infinity*. The elements of a list are quoted
as in a shell, without expansion. A backslash continues a line. Defaults are shown in
brackets.

*CorePoolSize*, *MaximumPoolSize* [the usable CPUs]
	The number of workers that are kept when idle, and the largest number of
	workers. If the maximum is not set, it equals the core size.

*KeepAliveTime* [1min], *AllowCoreThreadTimeOut* [no; yes for *default*]
	How long a worker stays idle before it exits, and whether core workers exit too.

*QueueCapacity* [infinity]
	The largest number of queued tasks. With 0, a task is accepted only if a worker
	can take it.

*Growth* [auto]
	When the pool grows past its core size: with *queue-first* when the queue is
	full, and with *threads-first* before any task is queued. *auto* is queue-first
	unless the queue is unbounded.

*RejectionPolicy* [abort]
	What a full executor does with a new task: *abort*, *caller-runs*, *discard*,
	*discard-oldest* or *block*.

*Nice* [0]
	The nice value of commands and workers.

*TaskTimeout* [infinity], *KillGrace* [5s]
	The timeout of each attempt, and the time between SIGTERM and SIGKILL.

*ExitType* [session]
	With *session*, a task ends when every process of its session has exited. With
	*main*, it ends when its command exits.

*Environment*, *WorkingDirectory*
	For commands and warm workers. The variables override those that a task
	inherits, and *executorctl --env* overrides them.

*OutputLimit* [1G]
	The most output stored for each stream of a task. Of longer output, the start
	and the end are kept.

*HistoryLimit* [100000], *HistoryAge* [30d], *HistoryBytes* [10G]
	How many finished tasks are kept, for how long, and with how much output. The
	oldest successful tasks of the user with the most history are deleted first.

*Ephemeral* [no]
	Remove the executor when it is idle and has no failed task left to retry.

*WorkerCommand*, *WorkerProtocol* [frames], *WorkerMaxTasks* [infinity]
	The command of the executor's warm workers, their protocol (*frames* or
	*lines*), and the number of requests after which a worker is replaced.

*Launcher*
	A prefix for every command, such as *srun*.

*User*, *AllowUsers*, *AllowGroups*
	In the system service: the user that warm workers run as, and the users and
	groups that may submit.

In the system service, *TaskTimeout* and *OutputLimit* are upper limits for all users
except root.

# FILES

[[ *Directory*
:< *User service*
:[ *System service*
|  _CONFIG_
:  $XDG_CONFIG_HOME/executord
:  /etc/executord
|  _STATE_
:  $XDG_STATE_HOME/executord
:  /var/lib/executord
|  _RUNTIME_
:  $XDG_RUNTIME_DIR/executord
:  /run/executord

The three variables default to _~/.config_, _~/.local/state_ and _/run/user/UID_. If
the last does not exist, _RUNTIME_ is _STATE/run_. The daemon does not start if _STATE_
is on a network file system, such as NFS, SMB or Lustre.

_CONFIG/executors.d/NAME.conf_
	The settings of the executor _NAME_.

_CONFIG/executors.d/NAME.conf.d/\*.conf_
	Drop-ins, read after _NAME.conf_ in the order of their names. *Environment*,
	*AllowUsers* and *AllowGroups* accumulate, and an empty value resets a setting.

_STATE/store.db_
	The store: an SQLite database of the tasks and the run-time settings.
	_store.db-wal_ is part of it. _store.db-reserve_ reserves space for when the
	disk is full. The daemon migrates an older store when it starts, after which
	older releases cannot open it.

_STATE/output/_
	Task output that is too long for the store.

_STATE/executord.log_
	The log of a daemon that *executorctl* started.

_RUNTIME/socket_
	The direct socket, which serves the same objects as the bus.

_RUNTIME/runners/_
	The records from which the next daemon adopts running commands.

# ENVIRONMENT

*EXECUTORD_LOG_LEVEL*
	*err*, *warning*, *notice*, *info* (the default) or *debug*.

# REPAIRING THE STORE

If the store is damaged, the daemon leaves it unchanged and does not start. To copy
the readable rows into a new store, stop the service, change to _STATE_ as the user who
owns it, and run:

```
mkdir damaged && mv store.db* damaged/
sqlite3 damaged/store.db .recover >damaged/saved.sql ||
    sqlite3 damaged/store.db .dump |
    sed 's/^ROLLBACK; -- due to errors$/COMMIT;/' >damaged/saved.sql
sqlite3 store.db 'PRAGMA auto_vacuum = INCREMENTAL' \\
    '.read damaged/saved.sql'
sqlite3 store.db 'PRAGMA application_id = 0x45584543' \\
    'PRAGMA user_version = 1' 'PRAGMA integrity_check'
```

The last command prints *ok*. The commands work for every store format, because the
daemon recognizes the format by its tables.

*.recover* needs an *sqlite3* built with SQLITE_ENABLE_DBPAGE_VTAB. That of Debian 12
is not, and reports an SQL error. *.dump* is then used instead. It also loses the rows
between the first and the last damaged page of a table.

Start the service and review *executorctl tasks --all*. Tasks on damaged pages are
lost, and their ids are not reused. Delete _damaged_ when you no longer need it,
because it contains the environments of tasks.

To start with an empty store instead, rename _STATE_.

# SEE ALSO

*executorctl*(1), *systemctl*(1), *loginctl*(1), *sqlite3*(1)
