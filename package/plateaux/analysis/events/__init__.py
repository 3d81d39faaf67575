"""When runs learn: from curves to times."""
