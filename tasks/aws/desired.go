package aws

import (
	"strconv"
)

func (t AllTags) Desired() *int32 {
	size, err := strconv.ParseInt(t[desiredTag], 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(size))
}

func DesiredTags(desired *int32) AllTags {
	if desired == nil {
		return AllTags{desiredTag: "-"}
	}
	return AllTags{desiredTag: strconv.Itoa(int(*desired))}
}

func SameDesired(a, b *int32) bool { return DesiredTags(a)[desiredTag] == DesiredTags(b)[desiredTag] }

// nextSize returns the size that a group goes to: the wanted one if that has changed, and else its present one, within the bounds.
func NextSize(present int32, had, wanted *int32, least, most int32) int32 {
	if wanted != nil && !SameDesired(had, wanted) {
		present = *wanted
	}
	return min(max(present, least), most)
}
