"""The finished map, which flights and orthomosaics both become, and which every export works from."""
