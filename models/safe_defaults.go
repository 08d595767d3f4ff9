package models

import "slices"

// DefaultsVersion is recorded with a cluster that has this planner's defaults. A cluster of the first release has none recorded.
const DefaultsVersion = 1

// SafeDefault reports whether a default applies that replaces the machines of a cluster that was made without it.
// Such a cluster gets it with --upgrade, and until then each plan says so. fix names it, such as "encrypting Secrets".
// Call it only where the spec leaves the choice to planner, and where the default would change something.
func (c *Cluster) SafeDefault(fix string) bool {
	if !c.OldDefaults {
		return true
	}
	warning := WaitsForUpgrade(fix)
	if !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
	return false
}

// WaitsForUpgrade returns the warning that a running cluster has yet to get a fix.
func WaitsForUpgrade(fix string) string {
	return fix + " waits for `planner apply --upgrade`, which replaces machines"
}

// RecordedDefaults returns the version of the defaults that the cluster's record is to have.
func (c *Cluster) RecordedDefaults() int {
	if c.OldDefaults {
		return 0
	}
	return DefaultsVersion
}
