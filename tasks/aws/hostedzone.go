package aws

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A Zone is the hosted zone for a record.
type Zone struct {
	ID string
	// Taken says that the zone has an address under the record's name.
	Taken bool
}

// FindZone returns the hosted zone with an ID or a name or, if zone is empty, the closest one that can hold the record.
func FindZone(ctx context.Context, c *Client, zone, record string, private bool) (Zone, error) {
	in := &route53.ListHostedZonesInput{}
	zones, err := awsapi.Pages(ctx, c.route53().ListHostedZones, in, &in.Marker,
		func(page *route53.ListHostedZonesOutput) ([]types.HostedZone, *string) {
			return page.HostedZones, page.NextMarker
		})
	if err != nil {
		return Zone{}, err
	}
	id, err := chooseZone(zones, zone, record, private)
	if err != nil {
		return Zone{}, err
	}
	existing, err := c.addressRecord(ctx, id, record)
	return Zone{ID: id, Taken: existing != nil}, err
}

// chooseZone returns the ID of the zone that FindZone describes. A zone that is given by its ID may be public or private.
func chooseZone(zones []types.HostedZone, zone, record string, private bool) (string, error) {
	var closest string
	var ids []string
	for _, z := range zones {
		id := path.Base(*z.Id)
		name := strings.TrimSuffix(*z.Name, ".")
		nameFits := zone == "" || strings.TrimSuffix(zone, ".") == name
		fits := zone == id || (nameFits && awsapi.OrZero(z.Config).PrivateZone == private)
		holdsRecord := strings.HasSuffix("."+record, "."+name)
		if !fits || !holdsRecord || len(name) < len(closest) {
			continue
		}
		if len(name) > len(closest) {
			closest = name
			ids = nil
		}
		ids = append(ids, id)
	}
	if len(ids) > 1 {
		return "", fmt.Errorf("several hosted zones are named %s (%s); give the ID of one as the zone", closest, strings.Join(ids, ", "))
	}
	if len(ids) == 0 {
		sought := "public hosted zone " + zone
		if private {
			sought = "private hosted zone " + zone
		}
		return "", fmt.Errorf("the account has no %s that can hold %s; make one, or go without a DNS name",
			strings.TrimSpace(sought), record)
	}
	return ids[0], nil
}
