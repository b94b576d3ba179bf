"""Users' data on its way in and out: frames, times and files."""
