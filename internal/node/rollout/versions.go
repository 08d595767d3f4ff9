package rollout

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
)

// checkUpgrade goes by the machines, so that an upgrade that has not reached any can be reverted.
func (f Forecast) checkUpgrade() string {
	for _, m := range f.Machines {
		if refusal := CheckUpgrade(m.Name, m.Version, f.Version); refusal != "" && m.Phase.Member() {
			return refusal
		}
	}
	return ""
}

// CheckUpgrade returns why a control plane cannot go from one version of Kubernetes to another, or "".
func CheckUpgrade(machine, from, to string) string {
	had, hadErr := semver.NewVersion(from)
	wanted, err := semver.NewVersion(to)
	switch {
	case hadErr != nil || err != nil: // The version was not recorded.
	case wanted.LessThan(had):
		return fmt.Sprintf("%s runs Kubernetes %s, and a cluster cannot go back to %s", machine, from, to)
	case wanted.Minor() > had.Minor()+1:
		return fmt.Sprintf("%s runs Kubernetes %s, and no minor version can be skipped; apply 1.%d first", machine, from, had.Minor()+1)
	}
	return ""
}

// minorOf returns zero for a version that is not known.
func minorOf(version string) uint64 {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return 0
	}
	return parsed.Minor()
}

// Oldest returns the lowest version among the machines that are nodes, or "".
func Oldest(machines []Machine) (version string) {
	for _, m := range machines {
		if m.Phase.Member() && m.Version != "" && (version == "" || minorOf(m.Version) < minorOf(version)) {
			version = m.Version
		}
	}
	return version
}

// CheckCeiling returns why a worker cannot be launched, or "". A kubelet must not be newer than any API server.
func (s GroupSettings) CheckCeiling() string {
	if !s.Ceiling.IsKnown() {
		return ""
	}
	ceiling := s.Ceiling.Get()
	if minorOf(ceiling) == 0 || minorOf(s.Version) <= minorOf(ceiling) {
		return ""
	}
	const refusal = "a kubelet of %s would be newer than a control plane that is held back at %s; let the control planes go first"
	return fmt.Sprintf(refusal, s.Version, ceiling)
}
