from pydantic import SecretStr
from pydantic_settings import BaseSettings


class Settings(BaseSettings):
    database_url: str = "sqlite:///billing.db"
    accounts_url: str
    accounts_token: SecretStr
    currency: str


settings = Settings()
