package rest

import (
	"context"
	"errors"
	"slices"

	"github.com/vmware/go-vcloud-director/v2/govcd"
	"k8s.io/apimachinery/pkg/util/version"
)

// oldestAPIVersion is the oldest version that will do. It is that of VCD 10.4.0, and the one that the SDK's types describe.
const oldestAPIVersion = "37.0"

// FirmwareAPIVersion is the first version that shows and sets a VM's firmware. It is that of VCD 10.4.1.
const FirmwareAPIVersion = "37.1"

// Features says what the VCD behind a login can do.
type Features struct {
	// HidesExtraConfig is true of VCD 10.4.0, which stores ExtraConfig but does not report it.
	HidesExtraConfig bool
	// SetsFirmware is true if the API version in use can show and set a VM's firmware.
	SetsFirmware bool
}

// Features logs in, unless that has been done, and returns what VCD can do. It does not retry.
func (c *Client) Features(ctx context.Context) (Features, error) {
	s, err := c.session(ctx)
	if err != nil {
		return Features{}, err
	}
	return s.features, nil
}

// Offers reports whether VCD is at least as new as the API version. It logs in, unless that has been done, and does not retry.
//
// If so, it also returns what to put into Request.APIVersion. That is empty if the login's own version is as new,
// since VCD drops old versions in time.
func (c *Client) Offers(ctx context.Context, apiVersion string) (toRequest string, offered bool, err error) {
	s, err := c.session(ctx)
	if err != nil {
		return "", false, err
	}
	wanted := version.MustParseGeneric(apiVersion)
	switch {
	case version.MustParseGeneric(s.sdk.APIVersion).AtLeast(wanted):
		return "", true, nil
	case version.MustParseGeneric(s.newest).AtLeast(wanted):
		return apiVersion, true, nil
	}
	return "", false, nil
}

// tooOldError means that VCD answers, but offers no API version that will do.
type tooOldError struct{ error }

func (e tooOldError) Unwrap() error { return e.error }

// APIVersions returns the version that the client uses, and the newest that VCD offers. It needs no login.
// The client uses the oldest version that knows a VM's firmware or, if there is none, oldestAPIVersion.
func (c *Client) APIVersions(ctx context.Context) (used, newest string, err error) {
	anonymous := &session{sdk: &govcd.Client{UserAgent: c.factory.options.UserAgent}}
	response, err := c.sendAs(ctx, anonymous, Get("/api/versions"))
	if errors.Is(err, ErrUnauthenticated) {
		return "", "", Errorf(ErrUnavailable, "something in front of VCD demands a login of its own: %v; check the Secret's url and any proxy", err)
	} else if err != nil {
		return "", "", err
	}
	offered, err := Decode[govcd.SupportedVersions](response.body, "SupportedVersions")
	if err != nil {
		return "", "", err
	}

	var usable []*version.Version
	for _, info := range offered.VersionInfos {
		v, err := version.ParseGeneric(info.Version)
		// A preview, such as 39.0.0-alpha, loses its suffix in parsing.
		isRelease := err == nil && v.String() == info.Version
		if isRelease && v.AtLeast(version.MustParseGeneric(oldestAPIVersion)) {
			usable = append(usable, v)
		}
	}
	if len(usable) == 0 {
		return "", "", tooOldError{Errorf(ErrInvalid, "this VCD does not offer API version %s or later; VCD 10.4 or later is needed", oldestAPIVersion)}
	}
	slices.SortFunc(usable, func(a, b *version.Version) int {
		order, _ := a.Compare(b.String())
		return order
	})
	if len(usable) > 1 && usable[0].LessThan(version.MustParseGeneric(FirmwareAPIVersion)) {
		usable = usable[1:]
	}
	return usable[0].String(), usable[len(usable)-1].String(), nil
}
