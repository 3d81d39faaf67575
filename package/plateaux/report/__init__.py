"""Results and figures as a page to send to a co-author."""
