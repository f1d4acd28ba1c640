"""SafeOpt as published (Berkenkamp, Schoellig and Krause, 2016)."""
