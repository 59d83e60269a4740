executord-python(1)

# NAME

executord-python - serve a Python function as a warm worker

# SYNOPSIS

*executord-python* [*--text* | *--bytes* | *--json*] _MODULE_:_FUNCTION_

*executord-python* [*--text* | *--bytes* | *--json*] _FILE.py_:_FUNCTION_

# DESCRIPTION

Use *executord-python* as an executor's *WorkerCommand*. It imports the function
once, and calls it for each request.

If the function returns *str* or *bytes*, that is the reply. *None* gives an empty
reply. Any other result is sent as JSON, including numpy values, dates, dataclasses,
sets and generators. NaN and infinities become *null*.

# EXAMPLE

Serve the function *slug* of _blog.py_ in the current directory:

```
executorctl create slugs WorkerCommand='executord-python blog:slug' \\
    WorkingDirectory=.
executorctl call -e slugs 'Hello World'
```

# OPTIONS

An option selects how the request is passed to the function. Without one, the type
annotation of the function's parameter decides. *Optional*, *Annotated* and aliases
are resolved to their underlying type. A *Path*, a date, an *Enum* or a dataclass is
constructed from the request.

*--text*
	Pass the request as UTF-8 text. This is the default for *str*, and for a
	parameter without an annotation.

*--bytes*
	Pass the request unchanged. This is the default for *bytes*.

*--json*
	Parse the request as JSON. This is the default for *dict*, *list*, *int* and
	other classes.

# SEE ALSO

*executorctl*(1), *executord*(8)
