"""The ground station's page: a flight, live or recorded, on a map in the browser (docs/flying/station.md)."""
