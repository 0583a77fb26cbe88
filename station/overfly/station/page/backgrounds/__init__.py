"""Pictures under the map."""
