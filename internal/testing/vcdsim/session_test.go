package vcdsim_test

import (
	"encoding/json"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func (t *tenant) exchange(token string) (response, types.ApiTokenRefresh) {
	reply := t.with("Content-Type", "application/x-www-form-urlencoded").
		send(http.MethodPost, host+"/oauth/tenant/"+vcdsim.Org+"/token", "", "grant_type=refresh_token&refresh_token="+token)
	var tokens types.ApiTokenRefresh
	Expect(json.Unmarshal([]byte(reply.Body), &tokens)).To(Succeed())
	return reply, tokens
}

var _ = Describe("Logins", func() {
	emptyUnauthorized := And(HaveField("Status", http.StatusUnauthorized), HaveField("Body", ""))

	It("end when idle, not when used", in(func(t *tenant) {
		for range 3 {
			time.Sleep(29 * time.Minute)
			Expect(t.get(t.vdc).Status).To(Equal(http.StatusOK))
		}
		time.Sleep(31 * time.Minute)
		Expect(t.get(t.vdc)).To(emptyUnauthorized)
		Expect(t.get(host + "/cloudapi/1.0.0/sessions/current")).To(refused(http.StatusUnauthorized, `"NOT_AUTHENTICATED"`))
	}))

	It("survive a change of password, but not ExpireSessions or a logout", in(func(t *tenant) {
		t.SetPassword(vcdsim.User, "new")
		Expect(t.get(t.vdc).Status).To(Equal(http.StatusOK))
		Expect(t.logIn(vcdsim.User, vcdsim.Password)).To(emptyUnauthorized)

		t.ExpireSessions()
		Expect(t.get(t.vdc)).To(emptyUnauthorized)

		t = t.as(vcdsim.User, "new")
		Expect(t.delete(host + "/cloudapi/1.0.0/sessions/current").Status).To(Equal(http.StatusNoContent))
		Expect(t.get(t.vdc)).To(emptyUnauthorized)
		Expect(t.Stats()).To(And(HaveField("Logins", 2), HaveField("FailedLogins", 1)))
	}))

	It("are locked for ten minutes after five failures in a row", in(func(t *tenant) {
		failTimes := func(n int) {
			for range n {
				Expect(t.logIn(vcdsim.User, "wrong")).To(emptyUnauthorized)
			}
		}
		for range 2 {
			failTimes(4)
			t.as(vcdsim.User, vcdsim.Password)
		}
		failTimes(5)
		time.Sleep(9 * time.Minute)
		Expect(t.logIn(vcdsim.User, vcdsim.Password)).To(emptyUnauthorized)
		time.Sleep(time.Minute)
		t.as(vcdsim.User, vcdsim.Password)
	}))

	It("take an API token again and again, and a service account's only once", in(func(t *tenant) {
		for range 2 {
			_, tokens := t.exchange(vcdsim.APIToken)
			Expect(tokens.RefreshToken).To(BeEmpty())
			Expect(t.with("Authorization", "Bearer "+tokens.AccessToken).get(t.vdc).Status).To(Equal(http.StatusOK))
		}
		_, first := t.exchange(vcdsim.ServiceAccountToken)
		reused, _ := t.exchange(vcdsim.ServiceAccountToken)
		Expect(reused).To(refused(http.StatusBadRequest, "invalid_grant"))
		_, second := t.exchange(first.RefreshToken)
		Expect(second.AccessToken).NotTo(BeEmpty())
	}))

	It("show a user only its own vApps, and an administrator all", in(func(t *tenant) {
		vm := t.vm("ours")
		intern, admin := t.as(vcdsim.OtherUser, vcdsim.OtherPassword), t.as(vcdsim.AdminUser, vcdsim.AdminPassword)
		intern.vm("theirs")

		Expect(intern.get(vm)).To(refused(http.StatusForbidden, "target entity is invalid"))
		Expect(intern.get(t.vdc).Body).NotTo(ContainSubstring("ours"))
		Expect(intern.compose("ours", "")).To(refused(http.StatusBadRequest, "DUPLICATE_NAME"))
		Expect(intern.listed("")).To(ConsistOf("theirs"))
		Expect(admin.listed("")).To(ConsistOf("ours", "theirs"))
	}))

	It("offer the API versions between the switches", under(vcdsim.Switches{MinAPIVersion: "37.0", APIVersion: "37.1"}, func(t *tenant) {
		versions := parse[struct {
			Offered []string `xml:"VersionInfo>Version"`
		}](t.get(host + "/api/versions"))
		Expect(versions.Offered).To(Equal([]string{"37.0", "37.1"}))
	}))
})
