package method

import (
	"strings"
	"time"

	"meltemi/runtime/spec"
)

// metadataFile is where OpenSpec describes a change.
const metadataFile = "/.openspec.yaml"

// describeToOpenSpec gives a new change the metadata that OpenSpec expects, unless it has some.
func (p *Documents) describeToOpenSpec(folder string) error {
	if p.dialect != spec.OpenSpec || p.has(folder+metadataFile) {
		return nil
	}
	return p.write(folder+metadataFile, "schema: spec-driven\ncreated: "+time.Now().Format(time.DateOnly)+"\n")
}

// missingDeltas is the finding on a change that has none. OpenSpec lets one that alters no
// behaviour, such as a refactoring, say so in its metadata.
func (c *Change) missingDeltas() []spec.Finding {
	message := "the change has no specs/CAPABILITY/spec.md"
	if c.project.dialect == spec.OpenSpec {
		metadata, _ := c.project.read(c.Folder + metadataFile)
		for line := range strings.Lines(spec.Plain(metadata)) {
			value, found := strings.CutPrefix(line, "skip_specs:")
			value, _, _ = strings.Cut(value, "#")
			if found && strings.EqualFold(strings.TrimSpace(value), "true") {
				return nil
			}
		}
		message += "; if it needs none, put `skip_specs: true` in its " + metadataFile[1:]
	}
	return []spec.Finding{spec.Found(c.Folder+"/specs", 0, "change-without-deltas", "%s", message)}
}
