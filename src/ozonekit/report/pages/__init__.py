"""The page on each kind of result, and the parts that pages share."""
