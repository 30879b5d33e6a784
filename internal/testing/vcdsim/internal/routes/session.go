package routes

import (
	"crypto/rand"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

func getVersions(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	root := xmldoc.New("SupportedVersions", "xmlns", xmldoc.NSVersions)
	for _, version := range c.World.APIVersions() {
		root.Add(xmldoc.New("VersionInfo", "deprecated", "false").Add(
			xmldoc.Leaf("Version", version),
			xmldoc.Leaf("LoginUrl", c.BaseURL+"/cloudapi/1.0.0/sessions"),
		))
	}
	return rest.NewReply(http.StatusOK, "application/xml", root.Document()), nil
}

func logIn(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	login, password, _ := c.BasicAuth()
	name, inOrg := strings.CutSuffix(strings.ToLower(login), "@"+model.OrgName)
	u := c.World.Users[name]
	admitted := false
	if inOrg && u != nil {
		admitted = u.CheckPassword(password)
	}
	if !admitted {
		c.World.Stats.FailedLogins++
		return rest.NewReply(http.StatusUnauthorized, "", nil), nil
	}
	c.Session = c.World.OpenSession(u)
	c.Session.Login, _, _ = strings.Cut(login, "@")
	answer, _ := getSession(c)
	answer.Header.Set("X-VMWARE-VCLOUD-ACCESS-TOKEN", c.Session.Token)
	answer.Header.Set("X-VMWARE-VCLOUD-TOKEN-TYPE", "Bearer")
	return answer, nil
}

func logOut(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	delete(c.World.Sessions, c.Session.Token)
	return rest.NewReply(http.StatusNoContent, "", nil), nil
}

func getSession(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	named := func(r xmldoc.Ref) map[string]string { return map[string]string{"name": r.Name, "id": r.URN} }
	role := "vApp Author"
	if c.Session.User.Admin {
		role = "Organization Administrator"
	}
	return rest.JSONReply(http.StatusOK, map[string]any{
		"id":                        "urn:vcloud:session:" + c.Session.ID,
		"user":                      named(c.Session.User.Ref()),
		"org":                       named(c.World.Org.Ref()),
		"operatingOrg":              named(c.World.Org.Ref()),
		"roles":                     []string{role},
		"roleRefs":                  []map[string]string{{"name": role, "id": "urn:vcloud:role:" + c.Session.User.ID}},
		"sessionIdleTimeoutMinutes": int(c.World.SessionIdleTimeout.Minutes()),
	}), nil
}

// tokenReply is the answer of RFC 6749, section 5.1.
type tokenReply struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	// ExpiresIn says nothing about the idle timeout.
	ExpiresIn    int     `json:"expires_in"`
	RefreshToken *string `json:"refresh_token"`
}

// exchangeToken trades an API token for a login. A service account's token
// works once (SetServiceAccountApiToken in go-vcloud-director).
func exchangeToken(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	media, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type"))
	form, err := url.ParseQuery(string(c.Content))
	if err != nil || media != "application/x-www-form-urlencoded" || form.Get("grant_type") != "refresh_token" {
		return rest.Reply{}, refusal.Invalid("Expected a form with grant_type=refresh_token.")
	}
	token := form.Get("refresh_token")
	known := token == model.APIToken || token == c.World.ServiceToken
	if !known || !strings.EqualFold(c.Target, model.OrgName) {
		c.World.Stats.FailedLogins++
		return rest.JSONReply(http.StatusBadRequest, map[string]string{"error": "invalid_grant", "error_description": "Invalid refresh token"}), nil
	}
	answer := tokenReply{AccessToken: c.World.OpenSession(c.World.Users[model.TokenUserName]).Token, TokenType: "Bearer", ExpiresIn: 30 * 24 * 60 * 60}
	if token == c.World.ServiceToken {
		c.World.ServiceToken = rand.Text()
		answer.RefreshToken = &c.World.ServiceToken
	}
	return rest.JSONReply(http.StatusOK, answer), nil
}

// getRights answers with pages of Right (GetRights in go-vcloud-director).
func getRights(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	var all []map[string]any
	for _, right := range slices.Sorted(maps.Keys(model.RightNames)) {
		for _, name := range model.RightNames[right] {
			if !c.World.Revoked[right] {
				all = append(all, map[string]any{"name": name})
			}
		}
	}
	return rest.JSONPage(c, all)
}
