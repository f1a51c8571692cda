package policy

import "strings"

// remoteTool describes programs that can act elsewhere. Its lists are words, or globs, with spaces between them.
type remoteTool struct {
	programs string
	bundle   string
	// acts, if set, are its only subcommands that do. Otherwise all do, but for reads and local.
	acts string
	// reads change nothing. One may be any of the first depth subcommands.
	reads string
	depth int
	// local reach nothing, and need no login.
	local string
	// alwaysNeeds says that it needs its bundle for more than acts.
	alwaysNeeds bool
}

var remoteTools = []remoteTool{
	{programs: "ssh scp sftp mosh sshfs ssh-copy-id autossh ansible ansible-playbook cap kamal", bundle: "ssh"},
	{
		programs: "gh glab hub", bundle: "gh", depth: 2, local: "completion",
		reads: "view list ls status diff checks watch download checkout clone search get verify browse",
	},
	{
		programs: "docker podman docker-compose buildah skopeo", bundle: "docker", alwaysNeeds: true,
		acts: "push login publish deploy", reads: "run exec",
	},
	{
		programs: "kubectl oc", bundle: "kube", depth: 1, local: "kustomize completion",
		reads: "get describe logs top explain diff events api-* cluster-info wait",
	},
	{
		programs: "helm helmfile", bundle: "kube", depth: 1,
		local: "template lint create dependency dep package show repo search", reads: "list ls status get history",
	},
	{programs: "aws", bundle: "aws", depth: 2, reads: "describe-* list-* get-* ls tail"},
	{programs: "cdk sam serverless sls eb sst amplify", bundle: "aws", acts: "deploy destroy remove sync publish push"},
	{programs: "gcloud gsutil bq", bundle: "gcloud", depth: 4, reads: "list describe get-* ls cat read show info"},
	{programs: "az", bundle: "azure", depth: 4, reads: "list show"},
	{programs: "terraform tofu terragrunt pulumi", bundle: "terraform", acts: "apply destroy import up push taint"},
	{
		programs: "vercel netlify netlify-cli ntl fly flyctl heroku railway surge", bundle: "hosting", depth: 2,
		local: "dev build", reads: "ls list logs status inspect whoami",
	},
	{
		programs: "wrangler firebase firebase-tools supabase eas", bundle: "hosting",
		acts: "deploy publish delete put push rollback upload submit", reads: "dev",
	},
	{
		programs: "npm pnpm yarn bun lerna changeset deno jsr vsce ovsx", bundle: "npm",
		acts: "publish unpublish deprecate dist-tag owner access", reads: "install i add test run exec x",
	},
	{programs: "semantic-release release-it np gh-pages", bundle: "npm"},
	{programs: "twine uv poetry hatch flit pdm maturin", bundle: "pypi", acts: "upload publish", reads: "run add pip"},
	{programs: "cargo", bundle: "cargo", acts: "publish yank owner release", reads: "test build run add install"},
	{programs: "gem", bundle: "gem", acts: "push yank owner"},
	{
		programs: "mvn mvnw gradle gradlew sbt", bundle: "maven", acts: "deploy deploy:* release:* publish* *:publish*",
		reads: "*Local",
	},
	{programs: "dotnet nuget pod", acts: "push"},
	{programs: "goreleaser", bundle: "gh", local: "build check init"},
	{programs: "rclone", depth: 1, reads: "ls* cat size"},
}

var (
	// deployments are the names that projects give to scripts and tasks that act elsewhere.
	deployments = strings.Fields("deploy publish release push")
	taskRunners = strings.Fields("make just task npm pnpm yarn bun mise rake sh bash zsh node python python3 tsx")
	// binRunners also run a dependency's program by its bare name.
	binRunners = strings.Fields("yarn pnpm bun")
	// startsNothing are common programs whose arguments may name a remote tool without running it.
	startsNothing = strings.Fields(`echo printf which whereis type command man git go cargo npm pnpm yarn bun pip
		apt apt-get brew dpkg cd mkdir touch rm mv cp ls cat grep rg sed awk find test [ pytest make pgrep pkill jq`)
)
