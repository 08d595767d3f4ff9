package models

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// A PresetRelease is the release of a preset for some versions of Kubernetes.
type PresetRelease struct {
	// From is the first minor version of Kubernetes that it is for.
	From int
	// Chart is the chart's version. Oldest, if set, is the oldest that works, and an older one that is installed moves to Chart.
	Chart, Oldest string
	// Through, if set, is a chart whose minor version must be installed before an upgrade to Chart.
	Through string
	// Image is the tag of a controller that has a release for each minor version of Kubernetes.
	Image string
	// Kubernetes, if set, is a range of versions that the chart needs and does not declare.
	Kubernetes string
}

// PresetRelease returns a preset's release for this version of Kubernetes, or its newest if there is no version.
func (k Kubernetes) PresetRelease(name string) (release PresetRelease) {
	minor := k.minorNumber()
	for i, row := range presetReleases[name] {
		if i == 0 || minor == 0 || row.From <= minor {
			release = row
		}
	}
	return release
}

// minorNumber returns zero for a version that is missing or malformed.
func (k Kubernetes) minorNumber() int {
	minor, _ := strconv.Atoi(strings.TrimPrefix(k.Minor(), "1."))
	return minor
}

// Suits reports whether a version of the preset's chart works where this release is meant to.
func (r PresetRelease) Suits(version string) bool { return !isOlderChart(version, r.Oldest) }

// Precedes reports whether this release's chart is older than a version, which an upgrade must then leave as it is.
func (r PresetRelease) Precedes(version string) bool { return isOlderChart(r.Chart, version) }

// UpgradeObstacle returns why an installed version of the chart cannot go straight to this release's, or "".
func (r PresetRelease) UpgradeObstacle(installed string) string {
	through, err := semver.NewVersion(r.Through)
	if err != nil || !isOlderChart(installed, fmt.Sprintf("%d.%d.0", through.Major(), through.Minor())) {
		return ""
	}
	const skips = "going from %s to %s would skip a minor version; give the add-on `version: %s` for one apply, and then upgrade"
	return fmt.Sprintf(skips, installed, r.Chart, r.Through)
}

// isOlderChart is false if either version is missing or malformed.
func isOlderChart(version, other string) bool {
	first, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	second, err := semver.NewVersion(other)
	return err == nil && first.LessThan(second)
}

// presetVersion warns of a preset whose chart or image is not made for the cluster's Kubernetes.
func (v Validator) presetVersion(a Addon) {
	kubernetes := v.Cluster.Spec.Kubernetes
	release := kubernetes.PresetRelease(a.Name)
	if !release.Suits(a.Version) {
		v.Warnf(a.Path+".version", "on Kubernetes %s, %s needs the chart %s or later; raise this, or leave it out",
			kubernetes.Minor(), a.Name, release.Oldest)
	}
	if release.Image != "" && kubernetes.minorNumber() > NewestMinor && !v.Has(a.Path+".values") && len(a.ValuesFiles) == 0 {
		v.Warnf("spec.kubernetes.version", "planner knows no release of %s for %s, and uses %s; set image.tag in that add-on's values",
			a.Name, kubernetes.Minor(), release.Image)
	}
}
