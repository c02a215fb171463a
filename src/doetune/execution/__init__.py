"""How a run is made. Worker processes import this package, so it must stay light."""
