package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	// stepTimeout bounds each check, each probe and the clean-up.
	stepTimeout = 30 * time.Minute
	// lagPatience bounds the wait for a query to catch up.
	lagPatience = 5 * time.Minute
)

// pace holds the time that a person gets to read the plan, and that between two polls.
type pace struct{ warning, poll time.Duration }

// part is a half of the run that can be asked for alone. The zero value stands for both.
type part string

const (
	machinesPart part = "machines"
	gatewayPart  part = "gateway"
)

// leftover is something that the clean-up must remove. Its words tell a person what to delete if that fails.
type leftover struct {
	words  string
	remove func(context.Context) error
}

// trial is one run against one VCD.
type trial struct {
	// id is the owner, the namespace and the shared vApp, and begins the name of all that is made.
	id          string
	shared, own *v1alpha1.MachineClass
	spec        *api.ProviderSpec
	secret      *corev1.Secret
	access      *api.Secret
	// network is nil for the real one.
	network http.RoundTripper
	out     io.Writer
	pace    pace
	only    part

	cluster cluster
	driver  *driver.Driver
	vcd     *spi.Client
	tap     *tap
	vdcID   string
	volume  *volumeLife
	report  report
	// leftovers are in the order in which they were made.
	leftovers []leftover
}

func newTrial(secretFile, classFile string, out io.Writer, pace pace) (*trial, error) {
	class, err := readClass(classFile)
	if err != nil {
		return nil, err
	}
	t := &trial{id: "live-test-" + strings.ToLower(rand.Text()[:10]), out: out, pace: pace, report: newReport()}
	if t.secret, err = readSecret(secretFile, class); err != nil {
		return nil, err
	}
	if t.access, err = api.DecodeSecret(t.secret.Data); err != nil {
		return nil, fmt.Errorf("%s: %w", secretFile, err)
	}
	if t.shared, err = disowned(class, t.id, t.id); err != nil {
		return nil, err
	}
	if t.own, err = disowned(class, t.id, ""); err != nil {
		return nil, err
	}
	t.spec, err = api.DecodeProviderSpecFromMachineClass(t.shared)
	return t, err
}

// run carries on to the clean-up when ctx ends.
func (t *trial) run(ctx context.Context) *report {
	ctx = klog.NewContext(ctx, logr.Discard())
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	interrupted := context.AfterFunc(ctx, func() { fmt.Fprintln(t.out, "Interrupted. Please wait for the clean-up.") })
	defer interrupted()

	t.announce()
	if !t.check(ctx, "Log in, and find what the class names", func(ctx context.Context) error { return t.connect(ctx, lifetime) }) {
		return &t.report
	}
	fmt.Fprintf(t.out, "Nothing has been created yet. Starting in %s; Ctrl-C stops.\n", t.pace.warning)
	if err := sleep(ctx, t.pace.warning); err != nil {
		t.report.checks = append(t.report.checks, check{name: "Start", err: err})
		return &t.report
	}

	defer t.check(lifetime, "Remove all that was made", t.cleanUp)
	t.leaveOpen(t.readVersions(ctx), newestVersion, oldestVersion)
	if t.only == gatewayPart {
		t.leaveOpen(skip("ONLY=%s leaves it out", t.only), slices.Concat(questions, diskQuestions)...)
	} else if t.live(ctx, "shared", t.shared) && t.live(ctx, "own", t.own) {
		t.ask(ctx)
	}
	if t.only == machinesPart {
		t.leaveOpen(skip("ONLY=%s leaves it out", t.only), append([]question{entityWithoutETag}, gatewayQuestions...)...)
	} else {
		t.tryRecord(ctx)
		t.tryGateway(ctx, lifetime)
	}
	return &t.report
}

func (t *trial) vdcName() string { return cmp.Or(t.spec.VDC, t.access.VDC) }

func (t *trial) announce() {
	fmt.Fprintf(t.out, "In VDC %q of org %q at %s, this will create and then delete these, all named %s...\n", t.vdcName(), t.access.Org, t.access.URL, t.id)
	if t.only != gatewayPart {
		fmt.Fprintf(t.out, `  - two vApps and up to ten VMs, four at most at a time;
  - each VM a clone of template %q on network %q;
  - named disks of at most 48 MiB, two at most at a time, if the user may make them.
Two of the VMs get the size of class %q and are started, one after the other, with empty user data.
The class's join, publicKey, guest.cloudConfig, guest.proxy and guestinfo keys are left out.
`, t.spec.VAppTemplateName, t.spec.NetworkName, t.shared.Name)
	}
	if t.only != machinesPart {
		fmt.Fprintf(t.out, `  - empty vApps, and a defined entity if its type is installed;
  - on the edge gateway of network %q, a routed network and other addresses within %s, and one external address at a time;
  - there too, up to two virtual services at a time, with pools, NAT and firewall rules, IP sets and port profiles.
These lead to no machine. Others must wait for the gateway during each change; ONLY=%s leaves it alone.
`, t.spec.NetworkName, spareRange, machinesPart)
	}
	fmt.Fprintln(t.out)
}

// connect checks the class through the driver's own transport, which the tap then replaces.
func (t *trial) connect(ctx, lifetime context.Context) (err error) {
	options := driver.Options{CreationTimeout: stepTimeout, ShutdownWait: 2 * time.Minute, MaxOrphans: 1}
	plain := driver.New(spi.NewPool(lifetime, spi.Options{Transport: t.network}), &t.cluster, options)
	checked, err := plain.Check(ctx, t.shared, t.secret)
	for _, warning := range checked.Warnings {
		fmt.Fprintln(t.out, "Warning:", warning)
	}
	if err != nil {
		return err
	}

	if t.tap, err = newTap(t.access, t.network); err != nil {
		return err
	}
	pool := spi.NewPool(lifetime, spi.Options{Transport: t.tap})
	t.driver = driver.New(pool, &t.cluster, options)
	a := t.access
	if t.vcd, err = pool.Client(spi.Credentials{
		URL: a.URL, Org: a.Org, Username: a.Username, Password: a.Password, APIToken: a.APIToken,
		CABundle: a.CABundle, Insecure: a.Insecure, ProxyURL: a.ProxyURL,
	}); err != nil {
		return err
	}
	vdc, err := t.vcd.VDC(ctx, t.vdcName())
	if err == nil {
		t.vdcID = vdc.ID
	}
	return err
}

// check runs one step, records how it went, and reports whether it passed.
func (t *trial) check(ctx context.Context, name string, step func(context.Context) error) bool {
	// One failure is enough to tell of an interruption.
	if ctx.Err() != nil && !t.report.passed() {
		return false
	}
	fmt.Fprintln(t.out, name, "...")
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	began := time.Now()
	err := step(ctx)
	t.report.checks = append(t.report.checks, check{name: name, took: time.Since(began), err: err})
	return err == nil
}

func (t *trial) answer(q question, verdict, format string, args ...any) {
	t.report.answers[q] = answer{verdict, fmt.Sprintf(format, args...)}
}

// onCleanUp is called before something is made, since a request that fails may still have made it.
func (t *trial) onCleanUp(words string, remove func(context.Context) error) {
	t.leftovers = append(t.leftovers, leftover{words, remove})
}

// cleanUp goes by what VCD shows, not by what the trial believes it has made.
func (t *trial) cleanUp(ctx context.Context) error {
	// The driver goes first, since it waits for a clone that it has begun. What it fails to delete is found below.
	for _, machine := range t.cluster.machines {
		_ = t.deleteMachine(ctx, machine, t.shared)
	}
	names, err := t.vcd.VAppNames(ctx, t.vdcID)
	for _, name := range names {
		if strings.HasPrefix(name, t.id) {
			err = errors.Join(err, t.removeVApp(ctx, spi.Place{VDCID: t.vdcID, VApp: name}))
		}
	}
	if err != nil {
		err = fmt.Errorf("%w; delete the vApps named %s... in VDC %q by hand", err, t.id, t.vdcName())
	}
	err = errors.Join(err, t.volume.cleanUp(ctx))
	for _, left := range slices.Backward(t.leftovers) {
		// Each gets its own time, so that one which hangs does not cost the others theirs.
		if failed := whole(left.remove)(context.WithoutCancel(ctx)); failed != nil {
			err = errors.Join(err, fmt.Errorf("%w; delete by hand %s", failed, left.words))
		}
	}
	return err
}

func (t *trial) removeVApp(ctx context.Context, place spi.Place) error {
	// This also fails for a VM whose deletion was under way, so only the vApp can tell if it matters.
	refused := t.removeVMs(ctx, place, "")
	left, err := t.vcd.DeleteEmptyVApp(ctx, place, func(*spi.VApp) bool { return true })
	if err == nil && left != nil {
		return cmp.Or(refused, fmt.Errorf("vApp %q holds a VM that this run did not make", left.Name))
	}
	return err
}

// removeVMs deletes the trial's VMs in a vApp, but for one to keep.
func (t *trial) removeVMs(ctx context.Context, place spi.Place, keepID string) error {
	vApp, err := t.vcd.SettledVApp(ctx, place)
	if err != nil || vApp == nil {
		return err
	}
	for _, vm := range vApp.VMs {
		if strings.HasPrefix(vm.Name, t.id) && vm.ID != keepID {
			err = errors.Join(err, t.vcd.DeleteVM(ctx, vm, 0))
		}
	}
	return err
}

// poll calls done until it says so, or fails.
func (t *trial) poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, t.pace.poll); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
