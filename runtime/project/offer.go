package project

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/sessions/policy"
)

// TrustedFile is one of the files that `trust` covers.
type TrustedFile struct {
	Path  string `json:"path"`  // inside the project
	State string `json:"state"` // new, changed, unchanged or removed, since it was last trusted
	Agent bool   `json:"agent_settings,omitzero"`
	Text  string `json:"text"` // empty if it is not text
}

// trustOffer is a project's files at one moment, ready to be shown and then recorded.
type trustOffer struct {
	Root    string
	Files   []TrustedFile
	Token   string // changes if any of the files does
	Current bool   // they are trusted as they are

	record trustRecord
}

// offerTrust reads all that trusting dir's project would cover. Files that do not load cannot be trusted.
func (l Loader) offerTrust(dir string) (*trustOffer, error) {
	p := l.at(dir)
	files, err := l.readOwnFiles(p.Root)
	if err != nil {
		return nil, err
	}
	_, err = policy.Parse(p.ownPath(permissionsFile), files[permissionsFile])
	err = cmp.Or(p.overlayConfig(p.ownPath(configFile), files[configFile]), err)
	if err != nil {
		return nil, err
	}
	agents, err := agentDigests(p.Root, agentSettings(p.Root))
	if err != nil {
		return nil, err
	}
	offer := &trustOffer{Root: p.Root, record: trustRecord{p.Root, files.digests(), agents}}
	encoded, err := jsonx.Marshal(offer.record)
	offer.Token = fmt.Sprintf("%x", sha256.Sum256(encoded))[:32]
	old := l.trustRecord(p.Root)
	offer.Current = old != nil && maps.Equal(old.Own, offer.record.Own) && maps.Equal(old.Agents, agents)
	if old == nil {
		old = &trustRecord{}
	}
	offer.list(offer.record.Own, old.Own, false, func(name string) string {
		return files[strings.TrimPrefix(name, projectFolder+"/")]
	})
	offer.list(agents, old.Agents, true, func(name string) string {
		text, err := userfile.Read(filepath.Join(p.Root, filepath.FromSlash(name)))
		if err != nil || strings.ContainsRune(text, 0) {
			return ""
		}
		return text
	})
	return offer, err
}

func (o *trustOffer) list(now, old digests, agent bool, text func(name string) string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		file := TrustedFile{Path: name, State: "changed", Agent: agent, Text: text(name)}
		switch old[name] {
		case "":
			file.State = "new"
		case now[name]:
			file.State = "unchanged"
		}
		o.Files = append(o.Files, file)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if now[name] == "" {
			o.Files = append(o.Files, TrustedFile{Path: name, State: "removed", Agent: agent})
		}
	}
}

// TrustReport is the result of `trust`.
type TrustReport struct {
	Root    string        `json:"root"`
	Trusted bool          `json:"trusted"`
	Changed bool          `json:"changed"` // by this call
	Files   []TrustedFile `json:"files"`
	consent.Preview
	// Shown says that a preview has already shown the files.
	Shown bool `json:"-"`
}

// Trust shows what trusting dir's project would cover, and on a yes records it.
func (l Loader) Trust(dir string, confirm consent.Confirm) (TrustReport, error) {
	offer, err := l.offerTrust(dir)
	if err != nil {
		return TrustReport{}, err
	}
	report := TrustReport{Root: offer.Root, Files: offer.Files, Trusted: offer.Current}
	switch {
	case report.Trusted:
		return report, nil
	case !confirm.Yes:
		report.Preview = consent.Preview{Question: "Trust " + offer.Root + "?", Token: offer.Token}
		return report, nil
	case confirm.Holds(offer.Token) != nil:
		return report, fault.Refused.Errorf("the project's files changed while you were reading them").
			Try("run `trust` again")
	}
	report.Trusted = true
	report.Changed = true
	report.Shown = confirm.Expect != ""
	data, err := jsonx.Indent(offer.record)
	if err != nil {
		return report, err
	}
	return report, userfile.Replace(l.trustPath(offer.Root), data, 0o600)
}

// Distrust removes the records that cover dir's project.
func (l Loader) Distrust(dir string) (TrustReport, error) {
	report := TrustReport{Root: l.Root(dir)}
	for record := l.trustRecord(report.Root); record != nil; record = l.trustRecord(report.Root) {
		if err := os.Remove(l.trustPath(record.Root)); err != nil {
			return report, err
		}
		report.Changed = true
	}
	return report, nil
}
