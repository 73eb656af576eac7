"""Identity, tokens and retries for Azure's services, and the Fabric client."""
