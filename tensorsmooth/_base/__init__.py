"""What all parts share. Private: nothing here is promised to users."""
