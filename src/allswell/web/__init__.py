"""What `serve` answers over HTTP: webhooks, health, metrics and the console."""
