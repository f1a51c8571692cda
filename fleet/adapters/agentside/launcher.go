package agentside

// Launcher is a launch that is being composed, as the step that is particular to one agent sees it.
type Launcher interface {
	// Getenv and Setenv are for the environment that the agent will get.
	Getenv(name string) string
	Setenv(name, value string)
	// Configure adds to the JSON settings that the agent is given for this launch.
	Configure(json string)
	// TrustedFiles returns the paths at which the agent will find one of names in the project, if that is trusted.
	TrustedFiles(names []string) []string
	// Folder returns a folder outside the project that holds the given files, by name.
	// One that starts with #! is executable.
	Folder(files map[string]string) (string, error)
	// Note says something to the person as the session opens.
	Note(format string, args ...any)
}
