"""Controllers joined to a plant: responses to a test, margins, and the replay of a recording."""
