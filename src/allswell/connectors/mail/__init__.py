"""Mail: the `imap` source, the `smtp` destination, and the parsing that `folder` shares."""
