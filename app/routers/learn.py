from fastapi import APIRouter

router = APIRouter()
pages = APIRouter(include_in_schema=False)
