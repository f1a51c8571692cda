package scope

// runningBinary names this program even after an upgrade has replaced or deleted its file.
func runningBinary() (string, error) { return "/proc/self/exe", nil }
