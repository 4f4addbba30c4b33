"""The only page for someone without access. It reveals nothing about the store."""

import streamlit as st

from ._dom import h, show
from ._parts import notice


def signin_page(problem: str | None, *, oidc: bool) -> None:
    if problem is None and st.query_params.get("signin") == "refused":
        problem = "That token or link is not valid, or has expired."
    with st.container(key="signin"):
        show(
            "signin-heading",
            h("div.brand", h("span.logo"), "tracemask"),
            h("header.heading", h("h1", "Sign in"), h("p", "Who you are decides your clearance.")),
            problem and notice("bad", "block", None, problem),
            signedIn=False,
        )
        if oidc:
            if st.button("Sign in with your company account", type="primary", width="stretch"):
                st.login()
            if st.user.get("is_logged_in") and st.button("Sign out", width="stretch"):
                st.logout()
        field = h("input", type="password", name="token", placeholder="tm_…", autocomplete="off", required="")
        form = h(
            "form.token",
            h("label", "Or with a token" if oidc else "Token", field),
            h("button.button" + ".primary" * (not oidc), "Sign in", type="submit"),
            action="/signin",
        )
        hint = h("p.dim", "Started it yourself? Open the link that ", h("code", "tracemask view"), " printed.")
        show("signin-form", form, None if oidc else hint)
