package machineclass

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// TrialGuest returns the guest configuration of a made-up Machine, with which the class is checked before there is a VM.
func (c *Class) TrialGuest() guest.Config {
	return guest.Config{Spec: c.Spec, UserData: c.UserData, Hostname: "trial"}
}

// ReviewUserData returns all warnings about the user data. A create does not use it, since MCM
// has filled in the placeholders by then, and only the Secret's own text shows that one is misspelt.
func (c *Class) ReviewUserData() []string {
	if c.UserDataErr != nil {
		return nil
	}
	return slices.Concat(c.UserDataWarnings, c.TrialGuest().Review())
}

// checkUserData checks that a guest can read the user data. The map holds the OVF properties that the template declares, or is nil if they are not known.
func checkUserData(config guest.Config, declared map[string]string) (warnings []string, err error) {
	if warnings, err = config.Check(declared); err != nil {
		return nil, fmt.Errorf("secret.%s: %w", api.UserDataKey, err)
	}
	if settings := config.Spec.Join; settings != nil {
		warnings = append(warnings, join.Warnings(settings, config.UserData)...)
	}
	return warnings, nil
}

// CheckGuest finds what keeps a clone of the template from becoming a node, as far as that can be known
// beforehand. Its warnings include those that the class has by itself. The target is nil without a target cluster.
func (c *Class) CheckGuest(ctx context.Context, template *spi.Template, target *join.Target) (warnings []string, err error) {
	var joined join.Cluster
	if c.Spec.Join != nil {
		if joined, err = c.ClusterToJoin(ctx, target); err != nil {
			return nil, err
		}
	}
	return c.CheckImage(ctx, template, joined)
}

// CheckImage is the part of CheckGuest that needs only VCD.
func (c *Class) CheckImage(ctx context.Context, template *spi.Template, joined join.Cluster) (warnings []string, err error) {
	config := c.TrialGuest()
	if !config.DependsOnTemplate() {
		return nil, nil
	}
	image, err := c.VCD.TemplateGuest(ctx, template)
	if err != nil {
		return nil, err
	}
	if c.Spec.Join != nil {
		if err := join.CheckOS(c.Spec.Join, image.OS); err != nil {
			return nil, c.cannotJoin(err)
		}
		if config.Installer, err = join.Installer(c.Spec.Join, joined, join.Node{}, ""); err != nil {
			return nil, err
		}
	}
	if warnings, err = checkUserData(config, image.Properties); err != nil {
		return nil, problem.New(codes.InvalidArgument, "MachineClass %q does not fit its template: %w", c.Object.Name, err)
	}
	return warnings, nil
}

// ClusterToJoin returns the endpoint, CA and version for a class that has the key join.
func (c *Class) ClusterToJoin(ctx context.Context, target *join.Target) (join.Cluster, error) {
	if target == nil {
		return join.Cluster{}, c.cannotJoin(errors.New("the controller runs without a target cluster; give it --target-kubeconfig, or remove join"))
	}
	joined, err := target.Cluster(ctx, c.Spec.Join)
	if errors.As(err, &join.Unfit{}) {
		err = c.cannotJoin(err)
	}
	return joined, err
}

func (c *Class) cannotJoin(why error) error {
	return problem.New(codes.InvalidArgument, "MachineClass %q cannot join nodes: providerSpec.join: %w", c.Object.Name, why)
}
