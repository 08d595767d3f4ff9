package fleet

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/savedplan"
)

const (
	savedKind    = "SavedFleetPlan"
	savedVersion = 1
)

type savedHeader struct {
	Kind          string `json:"kind"`
	FormatVersion int    `json:"formatVersion"`
}

// A savedFile has the saved plan of each member, and the waves that they were in.
type savedFile struct {
	savedHeader
	// Waves are the names of the waves, in order.
	Waves    []string      `json:"waves,omitempty"`
	Clusters []savedMember `json:"clusters"`
}

type savedMember struct {
	Folder string `json:"folder"`
	Wave   string `json:"wave,omitempty"`
	// Plan is the file that `planner plan --out` would write.
	Plan json.RawMessage `json:"plan"`
}

// Save returns a file that OpenSaved can apply later, from any folder. It holds no secret.
// It needs a plan from PlanToSave, and saves all of it or none.
func (p *Plan) Save() ([]byte, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	waves, err := p.Fleet.Waves()
	if err != nil {
		return nil, err
	}
	file := savedFile{savedHeader: savedHeader{savedKind, savedVersion}}
	for _, wave := range waves {
		if wave.Name != "" {
			file.Waves = append(file.Waves, wave.Name)
		}
	}
	var errs []error
	for _, m := range p.Members {
		data, err := m.file.Marshal()
		if err := errors.Join(m.notSaved, err); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.Label, err))
		}
		file.Clusters = append(file.Clusters, savedMember{Folder: m.Folder, Wave: m.Wave, Plan: data})
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}

// IsForOneHost reports whether a saved plan's secrets can be checked only by this user on this host.
func (p *Plan) IsForOneHost() bool {
	return len(those(p.Members, func(m Planned) bool { return m.file.Seals != nil && m.file.Seals.IsForOneHost() })) > 0
}

// OpenSaved returns the fleet of a saved plan, which has decided the members and their waves.
func OpenSaved(data []byte, options Options) (*Fleet, error) {
	file, err := parseSaved(data)
	if err != nil {
		return nil, err
	}
	options.Waves = WaveOptions{Order: file.Waves}
	f := &Fleet{options: options, isSaved: true}
	f.Members = sideBySide(f, file.Clusters, f.openSavedMember)
	f.labelMembers()
	return f, nil
}

func parseSaved(data []byte) (file savedFile, _ error) {
	var header savedHeader
	if err := json.Unmarshal(data, &header); err != nil || header.Kind != savedKind {
		return file, errors.New("not a fleet's saved plan: make one with `planner fleet plan --out`, or give the fleet's folder")
	}
	if header.FormatVersion != savedVersion {
		const message = "the saved plan has format version %d, and this planner reads version %d"
		return file, fmt.Errorf(message, header.FormatVersion, savedVersion)
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return file, err
	}
	if len(file.Clusters) == 0 {
		return file, errors.New("the saved plan holds no cluster")
	}
	return file, nil
}

func (f *Fleet) openSavedMember(saved savedMember) *Member {
	m := &Member{Folder: saved.Folder, Wave: saved.Wave}
	file, err := savedplan.Parse(saved.Plan)
	if err == nil {
		m.saved, err = cluster.OpenSaved(file, f.optionsOf(m))
	}
	if err != nil {
		m.Err = err
		return m
	}
	m.Cluster = m.saved.Cluster
	m.Metadata = m.Cluster.Spec.Metadata
	return m
}
