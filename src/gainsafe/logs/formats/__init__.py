"""One reader for each kind of file. `logs.reading` imports only the one that a file needs."""
