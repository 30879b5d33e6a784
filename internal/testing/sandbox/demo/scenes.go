package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/standin"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	samples "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes"
)

// The names and the size in the sample manifests, and the class that the demo adds.
const (
	pool       = "workers"
	replicas   = 3
	firstClass = "vcd-small"
	nextClass  = "vcd-small-v2"
	gpuCharts  = 3
	gpuPool    = "gpu"
	gpuClass   = "vcd-gpu"
)

func scenes() []scene {
	return []scene{{
		title:   "Scale a pool from 0 to 3",
		act:     applySamples,
		settled: func(w world) bool { return w.serves(replicas, vcdsim.Template, nodeReady) },
		outcome: "3 Machines are Running, each with its VM and a Ready Node.",
	}, {
		title:   "Power one VM off and hang another, behind the controller's back",
		act:     sabotage,
		settled: func(w world) bool { return w.rebooted == 2 && w.serves(replicas, vcdsim.Template, nodeReady) },
		outcome: "one VM was powered on and one reset. No Machine was replaced.",
	}, {
		title: "Roll it to a class with a newer image, one machine at a time",
		act: func(ctx context.Context, st *stage) error {
			return st.roll(ctx, "machine-class.yaml", firstClass, nextClass)
		},
		settled: func(w world) bool { return w.serves(replicas, vcdsim.NextTemplate, nodeReady) },
		outcome: "all 3 run " + vcdsim.NextTemplate + ", and the old VMs are gone.",
	}, {
		title: "Scale it to 0",
		act: func(ctx context.Context, st *stage) error {
			return st.kubectl(ctx, "scale", "machinedeployment", pool, "--replicas=0")
		},
		settled: func(w world) bool { return len(w.rows) == 0 },
		outcome: "no Machine, VM or Node is left.",
	}, {
		title: "Add a GPU pool",
		act:   applyGPUSamples,
		settled: func(w world) bool {
			return w.serves(1, vcdsim.Template, nodeReady+awaitingGPU) && w.deployed() == gpuCharts
		},
		outcome: "3 Helm releases of stand-in charts are deployed, and a taint keeps pods off the Node.",
	}, {
		title: "Let the simulated GPU driver come up",
		act: func(_ context.Context, st *stage) error {
			st.sandbox.GPUs.Withhold(nil)
			return nil
		},
		settled: func(w world) bool { return w.serves(1, vcdsim.Template, nodeReady+withGPU) },
		outcome: "the GPU is allocatable, and the taint is gone.",
	}, {
		title:   "Delete the pools and their classes",
		act:     deleteAll,
		settled: func(w world) bool { return len(w.rows)+w.vApps+w.pools+w.classes == 0 },
		outcome: "VCD is empty: no VM and no vApp.",
	}}
}

func applySamples(ctx context.Context, st *stage) error {
	class, classErr := st.sandbox.Sample("machine-class.yaml")
	deployment, deploymentErr := st.sandbox.Sample("machine-deployment.yaml")
	if err := errors.Join(classErr, deploymentErr); err != nil {
		return err
	}
	return st.kubectl(ctx, "apply", "-f", st.sandbox.Path(sandbox.SecretFile), "-f", class, "-f", deployment)
}

// applyGPUSamples holds the GPU back, so that the audience gets to see the taint.
func applyGPUSamples(ctx context.Context, st *stage) error {
	class, classErr := st.sandbox.Sample("gpu/machine-class.yaml")
	deployment, deploymentErr := st.sandbox.Sample("gpu/machine-deployment.yaml")
	if err := errors.Join(classErr, deploymentErr); err != nil {
		return err
	}
	st.sandbox.GPUs.Withhold(standin.AllNodes)
	return st.kubectl(ctx, "apply", "-f", class, "-f", deployment)
}

// sabotage shortens the wait for a reset, which is 3 minutes by default.
func sabotage(ctx context.Context, st *stage) error {
	if err := st.kubectl(ctx, "patch", "machineclass", firstClass, "--type=merge", "-p", `{"providerSpec":{"repair":{"resetAfter":"5s"}}}`); err != nil {
		return err
	}
	vms := st.sandbox.VCD.VMs()
	return errors.Join(st.sandbox.VCD.PowerOff(vms[0].Name), st.sandbox.VCD.Hang(vms[1].Name))
}

// editSample writes a copy of a sample, with each old text replaced by the new one that follows it.
func (st *stage) editSample(sample, copyName string, oldNew ...string) (path string, _ error) {
	manifest, err := samples.Files.ReadFile(sample)
	if err != nil {
		return "", err
	}
	path = st.sandbox.Path(copyName)
	return path, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(string(manifest))), 0o600)
}

// roll points the pool at a copy of a sample class that has the newer image.
func (st *stage) roll(ctx context.Context, sample, class, nextClass string) error {
	path, err := st.editSample(sample, "machine-class-v2.yaml", class, nextClass, vcdsim.Template, vcdsim.NextTemplate)
	if err != nil {
		return err
	}
	if err := st.kubectl(ctx, "apply", "-f", path); err != nil {
		return err
	}
	patch := fmt.Sprintf(`{"spec":{"template":{"spec":{"class":{"name":%q}}}}}`, nextClass)
	return st.kubectl(ctx, "patch", "machinedeployment", pool, "--type=merge", "-p", patch)
}

func deleteAll(ctx context.Context, st *stage) error {
	return st.kubectl(ctx, "delete", "--wait=false", "machinedeployment/"+pool, "machinedeployment/"+gpuPool,
		"machineclass/"+firstClass, "machineclass/"+nextClass, "machineclass/"+gpuClass)
}
