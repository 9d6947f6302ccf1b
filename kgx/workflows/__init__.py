"""What joins the other parts: enrich, the demo and the object that kgx.connect() returns."""
