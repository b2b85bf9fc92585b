// Only the manifest matters here.
