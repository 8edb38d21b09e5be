"""Files and catalogues to works, and works to prose, pictures and sound."""
