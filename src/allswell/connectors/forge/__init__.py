"""GitHub and Gitea, which share all but their paging, search and checks."""
