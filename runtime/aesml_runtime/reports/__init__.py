"""What people read: the report and its other formats, letters, the policy card, and the plots in them."""
