"""Record the input order of real library functions, on arguments taken from eager runs."""
