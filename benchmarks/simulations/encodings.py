"""How often a table with a few words beyond ASCII is read in its own encoding.

python -m benchmarks.simulations.encodings
"""

import itertools
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import oddsmith

# The first is a header, and each of the others the levels of a column.
WORDS = {
    "gbk": "类别|男 女|是 否|低 中 高|阴性 阳性|有 无|好 坏|北京 上海 广州|"
    "正常 违约|已婚 未婚|本科 硕士 大专|吸烟 不吸烟|城镇 农村|甲 乙 丙",
    "big5": "類別|男 女|是 否|臺北 高雄|已婚 未婚|大學 碩士 高中|陰性 陽性",
    "cp932": "区分|男性 女性|はい いいえ|東京 大阪|会社員 自営業 パート|有 無",
    "cp949": "구분|남 여|서울 부산|예 아니오|회사원 자영업 학생",
    "cp1250": "płeć|Łódź Kraków Gdańsk|muž žena|Plzeň Ústí|férfi nő|wyższe średnie",
    "cp1251": "тип|муж жен|да нет|Москва Казань",
    "cp1252": "catégorie|Zürich Genève|sí no|männlich weiblich|não sim|marié célibataire|"
    "Genève Lyon|Sète Nice|première seconde|Hélène Paul|élève parent|Tromsø Oslo|Århus Køge|Forlì Roma|"
    "più meno|España Francia|Málaga León|São-Paulo Rio|Malmö Lund|Liège Gand|don’t do|µg mg|m² ha|"
    "£ $|€ $|£5-£10 £10-£20|€5-€10 €10-€20|¥5-¥10 ¥10-¥20",
    "utf-8": "类别|男 女|°C °F|α β|é e|≥65 <65岁",
}
CURRENCIES = [("£", "cp1252"), ("€", "cp1252"), ("¥", "cp1252"), ("￥", "gbk")]


def amounts(rng, path):
    """Tables in which a currency sign is all that is not ASCII."""
    for sign, encoding in CURRENCIES:
        outcomes = Counter()
        for rows, digits, _ in itertools.product([40, 5000], [0, 2], range(3)):
            prices = rng.uniform(5, 90_000, rows).round(digits).tolist()
            lines = [f'"{sign}{price:,.{digits}f}",{rng.integers(2)}' for price in prices]
            path.write_bytes("\n".join(["price,y", *lines, ""]).encode(encoding))
            try:
                read = oddsmith.read(path, decimal=".")["price"].to_list()
                outcomes["right" if read == prices else "wrong"] += 1
            except oddsmith.OddsmithError:
                outcomes["refused"] += 1
        print(f"{sign} in {encoding}: {dict(outcomes)}")


def main():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for encoding, words in WORDS.items():
            header, *columns = words.split("|")
            right = []
            for name, levels, rows in itertools.product([header, "kind"], columns, [40, 5000]):
                cells = rng.choice(levels.split(), rows).tolist()
                lines = [f"{rng.integers(18, 80)},{rng.random():.3f},{cell}" for cell in cells]
                path.write_bytes("\n".join([f"age,x,{name}", *lines, ""]).encode(encoding))
                table = oddsmith.read(path)
                right.append(name in table.columns and table[name].to_list() == cells)
            print(f"{encoding}: {sum(right)} of {len(right)}")
        amounts(rng, path)


if __name__ == "__main__":
    main()
