from fastapi import FastAPI
from pydantic import BaseModel

from .assistant import answer

app = FastAPI()


class Question(BaseModel):
    text: str


@app.post("/ask")
def ask(question: Question) -> str:
    return answer(question.text)
