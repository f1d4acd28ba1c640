"""The page for the bench: a view on the same study, calls and figures as the command.

`server` listens, `guard` admits a request and `routes` directs it. A `bench` is one study with what the page
remembers of it. `screens` read it and fill the templates, and `actions` change it.
"""

from gainsafe.web.server import Server

__all__ = ["Server"]
