package grant

// Bundle is all that one tool needs in order to act as the user. A sandbox hides what any bundle lists, until it
// is granted. A path may start with ~/ or with a $VARIABLE.
type Bundle struct {
	Name  string
	Opens string // what it gives, for a person
	// Files are shown so that no change reaches the user's. They may be sockets.
	Files []string
	// Renewed are folders of tokens that the tool replaces as it runs, and so are really shared.
	Renewed   []string
	Variables []string // globs
	// WayOut says how a session with the bundle can leave its sandbox, if it can.
	WayOut string
}

// Bundles lists them all. The caller must not change them.
var Bundles = []Bundle{
	{
		Name: "git", Opens: "the passwords that git has stored",
		Files: []string{
			"~/.git-credentials", "~/.config/git/credentials", "~/.netrc", "~/.cache/git/credential/socket",
			"~/.git-credential-cache/socket",
		},
	},
	{
		Name: "gh", Opens: "your GitHub and GitLab logins",
		Files:     []string{"~/.config/gh", "$GH_CONFIG_DIR", "~/.config/glab-cli"},
		Variables: []string{"GH_*", "GITHUB_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN"},
	},
	{
		Name: "ssh", Opens: "your ssh keys and ssh-agent",
		Files: []string{"~/.ssh", "$SSH_AUTH_SOCK"},
	},
	{
		Name: "docker", Opens: "Docker and Podman",
		Files: []string{
			"~/.docker", "$DOCKER_CONFIG", "/run/docker.sock", "$DOCKER_HOST", "$XDG_RUNTIME_DIR/docker.sock",
			"~/.docker/desktop/docker.sock", "$XDG_RUNTIME_DIR/podman/podman.sock", "~/.config/containers/auth.json",
		},
		WayOut: "a container can mount any of your files, and the project's path there means your own checkout",
	},
	{
		Name: "keyring", Opens: "your keyring",
		Files:  []string{"$DBUS_SESSION_BUS_ADDRESS", "$XDG_RUNTIME_DIR/bus"},
		WayOut: "the keyring holds all your logins, and the bus that leads to it can start programs as you",
	},
	{
		Name: "aws", Opens: "your AWS credentials",
		Files:     []string{"~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"},
		Renewed:   []string{"~/.aws/sso/cache"},
		Variables: []string{"AWS_*"},
	},
	{
		Name: "gcloud", Opens: "your Google Cloud credentials",
		Files:     []string{"~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"},
		Variables: []string{"CLOUDSDK_*", "GOOGLE_OAUTH_ACCESS_TOKEN"},
	},
	{
		Name: "azure", Opens: "your Azure credentials",
		Files:     []string{"~/.azure", "$AZURE_CONFIG_DIR"},
		Variables: []string{"AZURE_*", "ARM_*"},
	},
	{
		Name: "kube", Opens: "your Kubernetes credentials",
		Files:  []string{"~/.kube", "$KUBECONFIG"},
		WayOut: "a cluster on this machine can mount your files",
	},
	{
		Name: "npm", Opens: "your logins to npm registries",
		Files:     []string{"~/.npmrc", "$NPM_CONFIG_USERCONFIG", "~/.yarnrc.yml", "~/.config/pnpm/auth.ini"},
		Variables: []string{"NPM_*", "NODE_AUTH_TOKEN", "YARN_*"},
	},
	{
		Name: "pypi", Opens: "your logins to Python indexes",
		Files:     []string{"~/.pypirc", "~/.config/pypoetry/auth.toml"},
		Variables: []string{"TWINE_*", "UV_*", "PIP_*", "POETRY_*"},
	},
	{
		Name: "cargo", Opens: "your logins to Rust registries",
		Files:     []string{"~/.cargo/credentials.toml", "~/.cargo/credentials", "$CARGO_HOME/credentials.toml"},
		Variables: []string{"CARGO_REGISTR*"},
	},
	{
		Name: "gem", Opens: "your login to RubyGems",
		Files:     []string{"~/.gem/credentials", "~/.local/share/gem/credentials"},
		Variables: []string{"GEM_HOST_API_KEY"},
	},
	{
		Name: "maven", Opens: "your Maven and Gradle settings, with their logins",
		Files: []string{"~/.m2/settings.xml", "~/.m2/settings-security.xml", "~/.gradle/gradle.properties"},
	},
	{
		Name: "terraform", Opens: "your Terraform and Pulumi logins",
		Files:     []string{"~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.pulumi/credentials.json"},
		Variables: []string{"TF_*", "PULUMI_*"},
	},
	{
		Name: "hosting", Opens: "your logins to Vercel, Netlify, Cloudflare, Fly, Heroku, Railway and Firebase",
		Files: []string{
			"~/.local/share/com.vercel.cli", "~/.config/netlify", "~/.config/.wrangler", "~/.wrangler",
			"~/.fly/config.yml", "~/.railway/config.json", "~/.config/configstore/firebase-tools.json",
		},
		Variables: []string{
			"VERCEL_*", "NETLIFY_*", "CLOUDFLARE_*", "FLY_*", "HEROKU_*", "RAILWAY_*", "FIREBASE_TOKEN",
		},
	},
}

// BundleNamed returns a bundle, or nil.
func BundleNamed(name string) *Bundle {
	for i := range Bundles {
		if Bundles[i].Name == name {
			return &Bundles[i]
		}
	}
	return nil
}

// BundleNames lists the names of them all.
func BundleNames() (names []string) {
	for _, bundle := range Bundles {
		names = append(names, bundle.Name)
	}
	return names
}
